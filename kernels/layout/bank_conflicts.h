// How evenly an access spreads over the 32 four-byte banks of shared memory.
#pragma once

#include "kernels/layout/operand_tile.h"
#include "kernels/layout/staging_tile.h"

namespace hone::layout {

// The cycles taken to move eight chunks, `offset_of(0)` to `offset_of(7)`; 1 means no conflict.
// That is the unit in which wgmma, ldmatrix and stmatrix use the banks.
template <typename OffsetOf>
constexpr int ConflictWays(OffsetOf offset_of) {
  constexpr int kChunksAcrossBanks = 8;
  int uses[kChunksAcrossBanks] = {};
  int ways = 0;
  for (int i = 0; i < kAtomRows; ++i) {
    ways = Max(ways, ++uses[offset_of(i) / kChunkBytes % kChunksAcrossBanks]);
  }
  return ways;
}

constexpr int ConflictWays(const OperandTile& tile) {
  return ConflictWays([&](int row) { return Swizzle(row * tile.RowBytes(), tile.swizzle_bytes); });
}

constexpr int ConflictWays(const StagingTile& tile) {
  return ConflictWays([&](int lane) { return tile.MatrixRowOffset(lane, 0); });
}

}  // namespace hone::layout
