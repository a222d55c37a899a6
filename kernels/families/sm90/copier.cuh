// The part of a stage that TMA cannot bring: scales, whose rows have any alignment, and gathered
// rows of A.
#pragma once

#include "kernels/device/ptx/registers.cuh"
#include "kernels/device/staged_scales.cuh"
#include "kernels/families/sm90/stages.cuh"
#include "kernels/families/tma/params.cuh"

namespace hone::device::sm90 {

inline constexpr int kPastTheEnd = -2;

// The one that a line of the tile holds, or kPastTheEnd.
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
  return n < kParts * of_d ? n : kPastTheEnd;
}

// One thread's share of one tile.
template <typename E, layout::Sm90Block block>
class Copier {
 public:
  HONE_DEVICE Copier(const DirectOperands& params, const EpilogueParams<E>& sizes,
                     const TileCoord& coord, int thread)
      : params_(params),
        sizes_(sizes),
        coord_(coord),
        thread_(thread),
        scales_(
            params.scales, coord.batch, thread, [this](int line) { return RowOfA(line); },
            [this](int line) { return ColumnOfB<block>(sizes_, coord_, line); }) {
    HONE_UNROLL
    for (int round = 0; round < kKeptRounds; ++round) kept_rows_[round] = RowOfA(LineOf(round));
  }

  HONE_DEVICE void CopyScales(SharedAddress to, int k) const {
    scales_.Copy(to, k, static_cast<int>(params_.k));
  }

  // Rows past the group's end keep what they held, since their products are dropped.
  HONE_DEVICE void Gather(SharedAddress stage, int k) const {
    constexpr layout::OperandTile kTile = kGathered;
    constexpr int kOffset = block.swap_ab ? block.Left().Bytes() : 0;
    const int own_k = thread_ % kChunks * (layout::kChunkBytes / kTile.element_bytes);
    const int inside = static_cast<int>(
        Min<I64>(Max<I64>(params_.k - k - own_k, 0) * kTile.element_bytes, layout::kChunkBytes));
    const U8* const from =
        Opaque(params_.a.data + (inside > 0 ? (I64{k} + own_k) * kTile.element_bytes : 0));
    const auto copy = [&](int round, int row) {
      if (row == kPastTheEnd) return;
      CopyAsync<layout::kChunkBytes>(stage + kOffset + kTile.Swizzled(LineOf(round), own_k),
                                     from + row * params_.a.leading, row < 0 ? 0 : inside);
    };
    HONE_UNROLL
    for (int round = 0; round < kKeptRounds; ++round) copy(round, Opaque(kept_rows_[round]));
    _Pragma("unroll 2") for (int round = kKeptRounds; round < kRounds; ++round)
        copy(round, RowOfA(LineOf(round)));
  }

 private:
  using Tiles = Work<block>;
  static constexpr int kThreads = block.CopierWarps() * layout::kWarpThreads;
  static constexpr layout::OperandTile kGathered = block.swap_ab ? block.Right() : block.Left();
  static constexpr int kChunks = kGathered.depth * kGathered.element_bytes / layout::kChunkBytes;
  static constexpr int kLinesOfA = kGathered.extent;
  static constexpr int kRounds = block.GatherRounds();
  static constexpr int kKeptRounds = block.KeptGatherRounds();

  HONE_DEVICE int LineOf(int round) const {
    return thread_ / kChunks + round * (kThreads / kChunks);
  }

  // -1 for a gathered row of zeros.
  HONE_DEVICE int RowOfA(int line) const {
    const int m = line + (block.swap_ab ? Tiles::FirstColumn(coord_, block.tile_columns)
                                        : Tiles::FirstRow(coord_));
    if (m >= (E::kGrouped ? coord_.end_m : block.swap_ab ? sizes_.columns : sizes_.rows))
      return kPastTheEnd;
    if constexpr (block.gathers) return line < kLinesOfA ? sizes_.groups.RowOfA(m) : kPastTheEnd;
    return m;
  }

  const DirectOperands& params_;
  const EpilogueParams<E>& sizes_;
  TileCoord coord_;
  U32 thread_;
  ScaleCopier<block.scales, block.swap_ab, kThreads, block.gathers, /*in_runs=*/true> scales_;
  int kept_rows_[Max(kKeptRounds, 1)] = {};
};

// A copier thread's whole life. Their warps follow the consumers' and the loader's.
template <typename E, layout::Sm90Block block>
HONE_DEVICE void RunCopier(const DirectOperands& params, const EpilogueParams<E>& sizes,
                           const Work<block>& work) {
  constexpr int kFirstThread = (block.ConsumerWarps() + 1) * layout::kWarpThreads;
  WaitForOperands<block>();
  const Stages<block> stages(work);
  RingPosition<block.stages> at;
  for (const U32 item : work.Items()) {
    const Copier<E, block> copier(params, sizes, work.CoordOf(item), ThreadIndex() - kFirstThread);
    const int first_k = work.FirstK(item);
    const int steps = work.Steps(item);
    HONE_NO_UNROLL
    for (int step = 0; step < steps; ++step, at.Advance()) {
      const int k = first_k + step * block.tile_depth;
      copier.CopyScales(stages.Scales(at), k);
      stages.WaitEmpty(at);
      if constexpr (block.gathers) copier.Gather(stages.Tiles(at), k);
      CopyAsyncArrive(stages.Full(at.stage));
    }
  }
  CopyAsyncCommit();
  CopyAsyncWait<0>();
}

}  // namespace hone::device::sm90
