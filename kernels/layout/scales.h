// The scales and zero points that vary along K: in global memory, and in a stage.
// A line is a row of A or a column of B.
#pragma once

#include "kernels/layout/tiled_scales.h"
#include "kernels/problem/dtype_enum.cuh"
#include "support/arithmetic.h"

namespace hone::layout {

// One number for each block of an operand.
struct ScaleGrid {
  int lines = 0;  // Of a block. Zero if there is no grid.
  int depth = 0;  // Zero for all of K.
  bool k_contiguous = false;
  BlockScales tiled = BlockScales::kNone;  // `leading` is then that of 128 lines.
  DType type = DType::kF32;                // Two lines share a byte of a 4-bit type.

  constexpr bool Exists() const { return lines > 0; }

  // In elements.
  constexpr long long Offset(unsigned line, unsigned k, long long leading) const {
    const long long across = line / (Max(lines, 1) * ValuesInElement(type));
    const long long along = depth == 0 ? 0 : k / Max(depth, 1);
    if (tiled != BlockScales::kNone) {
      constexpr unsigned kLines = TiledScales::kTileLines;
      return line / kLines * leading + TiledScales().Offset(line % kLines, along);
    }
    return k_contiguous ? across * leading + along : along * leading + across;
  }
};

struct ScaleGrids {
  ScaleGrid a;
  ScaleGrid b;
  ScaleGrid zero;  // Of B.

  constexpr bool Exist() const { return b.Exists() || zero.Exists(); }
};

inline constexpr int kScaleWordBytes = 4;

// What a stage holds of a grid: a row of words for each block of K. A word is the f32 scale that
// `word_lines` lines share, or the narrower numbers of that many lines.
struct ScaleTile {
  ScaleGrid grid;
  int extent = 0;
  int depth = 0;
  int word_lines = 1;

  // `depth` is a power of two, so this is in steps of the greatest common divisor.
  constexpr int Rows() const {
    return grid.depth == 0 ? 1 : DivideUp(depth, grid.depth & -grid.depth);
  }
  constexpr int RowWords() const { return grid.Exists() ? extent / word_lines : 0; }
  constexpr int Bytes() const { return RoundUp(Rows() * RowWords() * kScaleWordBytes, 16); }
  constexpr int RowDepth() const { return depth / Rows(); }
  // Whether so many threads could each copy four neighbouring words.
  constexpr bool HasRunsFor(int threads) const {
    const bool is_dense = word_lines * ValueBits(grid.type) == 8 * kScaleWordBytes * grid.lines;
    return is_dense && !grid.k_contiguous && grid.tiled == BlockScales::kNone &&
           RowWords() % 4 == 0 && Rows() * RowWords() >= 4 * threads;
  }
  // Of the element that holds a line's number.
  constexpr unsigned Offset(unsigned line, int k) const {
    const unsigned bits = ValueBits(grid.type);
    return k / RowDepth() * RowWords() * kScaleWordBytes +
           (bits == 32 ? line / word_lines * kScaleWordBytes : line * bits / 8);
  }
};

// By the sides of the matrix instruction. Quantised weights are on its left.
struct ScaleStage {
  ScaleTile left;
  ScaleTile right;
  ScaleTile zero;
  // Whether weights are scaled as they are widened, which rounds them. Else their sums are.
  bool scales_weights = false;
  // Whether TMA brings those of A, in calls where their rows are aligned for it.
  bool by_tma = false;

  constexpr int AlignBytes() const { return by_tma ? 128 : 16; }
  constexpr int RightOffset() const { return RoundUp(left.Bytes(), AlignBytes()); }
  constexpr int ZeroOffset() const { return RoundUp(RightOffset() + right.Bytes(), AlignBytes()); }
  constexpr int Bytes() const { return ZeroOffset() + zero.Bytes(); }
};

}  // namespace hone::layout
