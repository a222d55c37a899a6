// The scales and zero points that vary along K: in global memory, and in a stage.
// A line is a row of A or a column of B.
#pragma once

#include "kernels/layout/tiled_scales.h"
#include "support/arithmetic.h"

namespace hone::layout {

// One number for each block of an operand.
struct ScaleGrid {
  int lines = 0;  // Of a block. Zero if there is no grid.
  int depth = 0;  // Zero for all of K.
  bool k_contiguous = false;
  BlockScales tiled = BlockScales::kNone;  // Bytes, not f32. `leading` is then that of 128 lines.

  constexpr bool Exists() const { return lines > 0; }

  constexpr long long Offset(unsigned line, unsigned k, long long leading) const {
    const long long across = line / Max(lines, 1);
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
// `word_lines` lines share, or the s8 zero points of four.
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
  constexpr unsigned Offset(unsigned line, int k) const {
    return (k / (depth / Rows()) * RowWords() + line / word_lines) * kScaleWordBytes;
  }
};

// By the sides of the matrix instruction. Weights with zero points are on its left.
struct ScaleStage {
  ScaleTile left;
  ScaleTile right;
  ScaleTile zero;

  constexpr int RightOffset() const { return left.Bytes(); }
  constexpr int ZeroOffset() const { return RightOffset() + right.Bytes(); }
  constexpr int Bytes() const { return ZeroOffset() + zero.Bytes(); }
};

}  // namespace hone::layout
