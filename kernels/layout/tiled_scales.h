// The order of one-byte block scales that Blackwell's tensor cores and cuBLASLt read.
#pragma once

#include "support/arithmetic.h"

namespace hone::layout {

enum class BlockScales : unsigned char {
  kNone,
  kMx,  // A power of two for each 32 of K.
  kNv,  // An unsigned e4m3 for each 16.
};

// The values of K that share a scale.
constexpr int DepthOf(BlockScales scales) { return scales == BlockScales::kNv ? 16 : 32; }

// Tiles of 128 lines by 4 scales follow each other along K, and then down the lines. A line is a
// row of A or a column of B.
struct TiledScales {
  static constexpr int kTileLines = 128;
  static constexpr int kTileScales = 4;
  static constexpr int kTileBytes = kTileLines * kTileScales;

  long long lines = 0;
  long long scales = 0;  // Of a line.

  constexpr long long TilesAlongK() const { return DivideUp(scales, kTileScales); }
  constexpr long long Bytes() const {
    return DivideUp(lines, kTileLines) * TilesAlongK() * kTileBytes;
  }

  constexpr long long Offset(long long line, long long scale) const {
    const long long tile = line / kTileLines * TilesAlongK() + scale / kTileScales;
    return tile * kTileBytes + line % 32 * 16 + line % kTileLines / 32 * kTileScales +
           scale % kTileScales;
  }
};

}  // namespace hone::layout
