// Part of a warp's strip on its way between registers and TMA.
#pragma once

#include "kernels/layout/accumulator.h"
#include "kernels/layout/swizzle.h"

namespace hone::layout {

// One box of 16 accumulator rows by `columns`, swizzled over its whole width. It starts at a
// multiple of its size.
struct StagingTile {
  int columns = 0;
  int element_bytes = 2;
  bool transposed = false;  // The accumulator's rows are contiguous in memory, not its columns.

  constexpr int BoxInner() const { return transposed ? kStripRows : columns; }
  constexpr int BoxOuter() const { return transposed ? columns : kStripRows; }
  constexpr int RowBytes() const { return BoxInner() * element_bytes; }
  constexpr int SwizzleBytes() const { return RowBytes() > kChunkBytes ? RowBytes() : 0; }
  constexpr int Bytes() const { return RowBytes() * BoxOuter(); }

  constexpr unsigned Offset(int row, int column) const {
    const int inner = transposed ? row : column;
    const int outer = transposed ? column : row;
    return Swizzle(outer * RowBytes() + inner * element_bytes, SwizzleBytes());
  }

  // The address that a lane gives to stmatrix or ldmatrix, to move the registers of one or two
  // groups of columns, in order.
  constexpr unsigned MatrixRowOffset(int lane, int first_column) const {
    const int matrix = lane / 8;
    const int row = 8 * (matrix % 2);
    const int column = first_column + (columns > kGroupColumns ? kGroupColumns * (matrix / 2) : 0);
    return transposed ? Offset(row, column + lane % 8) : Offset(row + lane % 8, column);
  }
};

}  // namespace hone::layout
