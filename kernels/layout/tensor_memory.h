// Blackwell's tensor memory: where sums lie in it, and which cells a warp's registers hold.
#pragma once

#include "kernels/layout/accumulator.h"

namespace hone::layout {

inline constexpr int kTensorLanes = 128;
inline constexpr int kTensorColumns = 512;

// A tile of scales takes this many, with the same 32 lanes in each quarter.
inline constexpr int kScaleTileColumns = 4;

// A cell has 32 bits.
struct TensorCell {
  int lane = 0;
  int column = 0;

  constexpr unsigned Address() const { return lane << 16 | column; }
};

// A block's share of the sums of one instruction.
struct TensorSums {
  int rows = 0;  // 64 or 128.
  int columns = 0;
  bool of_pair = false;

  constexpr TensorCell CellOf(int row, int column) const {
    if (rows == 128) return {row, column};
    if (of_pair) return {row + 64 * (column / (columns / 2)), column % (columns / 2)};
    return {row % 16 + 32 * (row / 16), column};
  }
};

// Lanes by bits, as the instructions name them.
enum class AccessShape : unsigned char { k32x32, k16x64, k16x128, k16x256, k16x32x2 };

// One tcgen05.ld or tcgen05.st.
struct TensorAccess {
  AccessShape shape = AccessShape::k32x32;
  int repeats = 1;     // Along the columns; a power of two.
  bool packs = false;  // A register holds the low halves of two neighbouring cells.

  constexpr int Registers() const {
    return repeats * (shape == AccessShape::k16x256 ? 4 : shape == AccessShape::k16x128 ? 2 : 1);
  }

  // From the address that the warp gives. k16x32x2 is given the offset that puts its two parts side
  // by side.
  constexpr TensorCell CellOf(int thread, int index, int half = 0) const {
    const TensorCell cell = UnpackedCellOf(thread, index);
    return {cell.lane, packs ? 2 * cell.column + half : cell.column};
  }

  constexpr TensorCell UnpackedCellOf(int thread, int index) const {
    switch (shape) {
      case AccessShape::k32x32:
        return {thread, index};
      case AccessShape::k16x64:
        return {thread / 4 + 8 * (thread % 2), thread / 2 % 2 + 2 * index};
      case AccessShape::k16x128:
        return {thread / 4 + 8 * (index % 2), thread % 4 + 4 * (index / 2)};
      case AccessShape::k16x256:
        return {AccumulatorRow(thread, index), AccumulatorColumn(thread, index)};
      case AccessShape::k16x32x2:
        return {thread % 16, index + thread / 16 * repeats};
    }
    return {};
  }
};

}  // namespace hone::layout
