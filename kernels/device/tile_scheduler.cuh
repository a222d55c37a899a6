// The order in which the tiles of D are walked. Blocks that run together should share rows of A and
// columns of B in L2, so tiles are taken across a narrow band before moving along it.
#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::device {

// A position in tiles.
struct Tile {
  int m;
  int n;
  int batch;
};

// The plan must keep Count() below 2^31.
struct TileGrid {
  int tiles_m;
  int tiles_n;
  int batches;
  int along_n;
  int group;

  HONE_DEVICE U32 Count() const { return static_cast<U32>(tiles_m * tiles_n * batches); }

  // Unsigned throughout, as a signed division costs a GPU more.
  HONE_DEVICE Tile At(U32 index) const {
    const U32 across = along_n != 0 ? tiles_m : tiles_n;
    const U32 length = along_n != 0 ? tiles_n : tiles_m;
    const U32 batch = batches == 1 ? 0 : index / (across * length);
    index -= batch * across * length;

    const U32 full_width = Min<U32>(group, across);
    const U32 band = full_width == across ? 0 : index / (full_width * length);
    index -= band * full_width * length;
    const U32 width = Min(full_width, across - band * full_width);
    const U32 step = width == 1 ? index : index / width;

    // Odd bands run backwards, and so begin on what the last one left in L2.
    const int along = static_cast<int>(band % 2 == 0 ? step : length - 1 - step);
    const int lane = static_cast<int>(band * full_width + index - step * width);
    return along_n != 0 ? Tile{lane, along, static_cast<int>(batch)}
                        : Tile{along, lane, static_cast<int>(batch)};
  }
};

}  // namespace hone::device
