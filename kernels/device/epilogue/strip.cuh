// Where a warp's accumulators lie in the output.
#pragma once

#include "kernels/device/epilogue/tensors.cuh"
#include "kernels/device/prelude.cuh"
#include "kernels/layout/strip_layout.h"

namespace hone::device {

// 16 rows of accumulators.
struct Strip {
  int row;
  int column;
  int rows;     // From `row` to the end of the tile or of the output. Not positive if it is idle.
  int columns;  // From `column` to the end of the output. May be negative.
};

// A warp's share of a tile, and which part of each kind of reduction its warpgroup makes.
template <int strip_count>
struct WarpTile {
  Strip strips[strip_count];
  int batch;
  int part_of_rows;
  I64 part_of_columns;
  I64 part_of_scalar;
};

// The ports before `end` that run along `axis`.
template <typename Ports>
constexpr int CountAlong(Ports ports, int end, epilogue::Axis axis, bool swapped) {
  int count = 0;
  for (int i = 0; i < end; ++i) count += AxisOf(ports[i], swapped) == axis ? 1 : 0;
  return count;
}

}  // namespace hone::device
