// The part of a stage that TMA cannot bring: scales, whose rows have any alignment, and gathered
// rows of A.
#pragma once

#include "kernels/device/ptx/registers.cuh"
#include "kernels/device/staged_scales.cuh"
#include "kernels/families/sm90/stages.cuh"
#include "kernels/families/tma/params.cuh"

namespace hone::device::sm90 {

// The one that a line of the tile holds, or -1 past the end.
template <layout::Sm90Block block, typename E>
HONE_DEVICE int ColumnOfB(const EpilogueParams<E>& sizes, const TileCoord& coord, int line) {
  using Tiles = Work<block>;
  constexpr U32 kPiece = block.Piece(block.swap_ab).extent;
  constexpr int kParts = E::kPairing == Pairing::kNone ? 1 : 2;
  constexpr int kLineStride = block.LineStride();
  const int of_d = block.swap_ab ? sizes.rows : sizes.columns;
  const int first =
      block.swap_ab ? kLineStride * Tiles::FirstRow(coord) : Tiles::FirstColumn(coord, kPiece);
  const int n = first + line % kPiece + line / kPiece * of_d;
  return n < kParts * of_d ? n : -1;
}

// The row of A that a line of the tile holds, or -1 past the end and for a gathered row of zeros.
template <layout::Sm90Block block, typename E>
HONE_DEVICE int RowOfA(const EpilogueParams<E>& sizes, const TileCoord& coord, int line) {
  using Tiles = Work<block>;
  const int m = line + (block.swap_ab ? Tiles::FirstColumn(coord, block.tile_columns)
                                      : Tiles::FirstRow(coord));
  if (m >= (E::kGrouped ? coord.end_m : block.swap_ab ? sizes.columns : sizes.rows)) return -1;
  if constexpr (block.gathers) return sizes.groups.RowOfA(m);
  return m;
}

// One thread's share of a tile's gathered rows: in each round, the same chunk of each 128 bytes of
// one row. Rows that A or the group lacks arrive as zeros.
//
// A lone warp waits out each instruction's latency, so their number sets the pace. All of a
// thread's places are therefore one address plus constants, and only K's last step counts bytes.
template <typename E, layout::Sm90Block block>
class Gatherer {
 public:
  HONE_DEVICE Gatherer(const DirectOperands& params, const EpilogueParams<E>& sizes,
                       const TileCoord& coord, U32 thread)
      : params_(params), sizes_(sizes), coord_(coord), thread_(thread) {
    HONE_UNROLL
    for (int round = 0; round < kKeptRounds; ++round) kept_rows_[round] = RowOf(round);
  }

  HONE_DEVICE void Copy(SharedAddress stage, int first_k) const {
    constexpr layout::OperandTile kOwn = kTile;
    const int own_k = thread_ % kAcross * kChunk;
    const SharedAddress to = stage + kOffset + kOwn.Swizzled(thread_ / kAcross, own_k);
    const U8* const from = Opaque(params_.a.data + I64{first_k + own_k} * kTile.element_bytes);
    const U32 leading = Opaque(static_cast<int>(params_.a.leading));
    const auto for_each_chunk = [&](int round, int row, auto copy) {
      if (kTile.extent % kDown != 0 && LineOf(round) >= kTile.extent) return;
      const U8* const of_row = from + U64{static_cast<U32>(Max(row, 0))} * leading;
      HONE_UNROLL
      for (int k = 0; k < kTile.depth; k += kAcross * kChunk) {
        copy(to + round * kDown * kOwn.RowBytes() + kOwn.Offset(0, k),
             of_row + k * kTile.element_bytes, row >= 0, k);
      }
    };

    const int left = static_cast<int>(params_.k) - first_k;
    if (left < kTile.depth) {
      const auto part = [&](SharedAddress place, const U8* chunk, bool exists, int k) {
        const int inside = exists ? Min(Max(left - own_k - k, 0), +kChunk) : 0;
        CopyAsync<layout::kChunkBytes>(place, chunk, inside * kTile.element_bytes);
      };
      HONE_NO_UNROLL
      for (int round = 0; round < kRounds; ++round) for_each_chunk(round, RowOf(round), part);
      return;
    }
    const auto whole = [](SharedAddress place, const U8* chunk, bool exists, int /*k*/) {
      CopyAsyncOrZeros(place, chunk, exists);
    };
    HONE_UNROLL
    for (int round = 0; round < kKeptRounds; ++round)
      for_each_chunk(round, Opaque(kept_rows_[round]), whole);
    _Pragma("unroll 2") for (int round = kKeptRounds; round < kRounds; ++round)
        for_each_chunk(round, RowOf(round), whole);
  }

 private:
  static constexpr layout::OperandTile kTile = block.Tile(!block.swap_ab);
  static constexpr int kOffset = block.swap_ab ? block.Left().Bytes() : 0;
  static constexpr int kChunk = layout::kChunkBytes / kTile.element_bytes;
  // The threads along a row, and the rows of a round. Those are whole atoms of the swizzle.
  static constexpr int kAcross = block.GatherLanes();
  static constexpr int kDown = block.CopierWarps() * layout::kWarpThreads / kAcross;
  static constexpr int kRounds = block.GatherRounds();
  static constexpr int kKeptRounds = block.KeptGatherRounds();

  HONE_DEVICE int LineOf(int round) const { return thread_ / kAcross + round * kDown; }
  HONE_DEVICE int RowOf(int round) const { return RowOfA<block>(sizes_, coord_, LineOf(round)); }

  const DirectOperands& params_;
  const EpilogueParams<E>& sizes_;
  TileCoord coord_;
  U32 thread_;
  int kept_rows_[Max(kKeptRounds, 1)] = {};
};

// A copier thread's whole life. Their warps follow the consumers' and the loader's.
template <typename E, layout::Sm90Block block>
HONE_DEVICE void RunCopier(const DirectOperands& params, const EpilogueParams<E>& sizes,
                           const Work<block>& work) {
  constexpr int kFirstThread = (block.ConsumerWarps() + 1) * layout::kWarpThreads;
  constexpr int kThreads = block.CopierWarps() * layout::kWarpThreads;
  WaitForOperands<block>();
  const Stages<block> stages(work);
  RingPosition<block.stages> at;
  for (const U32 item : work.Items()) {
    const TileCoord coord = work.CoordOf(item);
    const int thread = ThreadIndex() - kFirstThread;
    const ScaleCopier<block.scales, block.swap_ab, kThreads, block.gathers, /*in_runs=*/true>
        scales(
            params.scales, coord.batch, thread,
            [&](int line) { return RowOfA<block>(sizes, coord, line); },
            [&](int line) { return ColumnOfB<block>(sizes, coord, line); });
    const Gatherer<E, block> rows(params, sizes, coord, thread);
    const int first_k = work.FirstK(item);
    const int steps = work.Steps(item);
    HONE_NO_UNROLL
    for (int step = 0; step < steps; ++step, at.Advance()) {
      const int k = first_k + step * block.tile_depth;
      scales.Copy(stages.Scales(at), k, static_cast<int>(params.k));
      stages.WaitEmpty(at);
      if constexpr (block.gathers) rows.Copy(stages.Tiles(at), k);
      CopyAsyncArrive(stages.Full(at.stage));
    }
  }
  CopyAsyncCommit();
  CopyAsyncWait<0>();
}

}  // namespace hone::device::sm90
