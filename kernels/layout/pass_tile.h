// How a block of plain threads shares out a tile of an epilogue.
#pragma once

namespace hone::layout {

// A thread takes `width` neighbouring columns of every RowsAtOnce()th row. All sizes are powers of
// two, and a row of the tile takes one warp at most.
struct PassTile {
  int rows = 0;
  int columns = 0;
  int width = 1;
  int threads = 0;
  bool swapped = false;
  unsigned aligned =
      0;  // By tensor: a thread's columns are contiguous, and aligned up to 16 bytes.

  constexpr int LanesInRow() const { return columns / width; }
  constexpr int RowsAtOnce() const { return threads / LanesInRow(); }
  // The shared memory through which threads combine a reduction, in sums.
  constexpr int SpareSums() const { return threads * width; }
};

}  // namespace hone::layout
