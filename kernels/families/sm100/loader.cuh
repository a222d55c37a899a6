// Fills stages by TMA: tiles of A and B, gathered rows, and one-byte scales.
#pragma once

#include "kernels/device/epilogue/tensors.cuh"
#include "kernels/families/sm100/buffers.cuh"
#include "kernels/families/tma/loader.cuh"

namespace hone::device::sm100 {

// One thread, or a whole warp if it gathers. It runs ahead into the next tile during an epilogue.
template <typename E, layout::Sm100Block block>
class Loader {
 public:
  // `maps` are the left and right operands', and then their scales'.
  HONE_DEVICE Loader(const TensorMap* maps, const EpilogueParams<E>& sizes, const Work<block>& work,
                     int lane)
      : maps_(maps), sizes_(sizes), work_(work), tiles_(maps, sizes.columns, work), lane_(lane) {}

  HONE_DEVICE void Run() const {
    constexpr int kBytes = block.LoadedBytes() * kCountedBlocks;
    const auto stages = Buffers<block>::Stages();
    RingPosition<block.stages> at;
    for (const U32 index : work_.Items()) {
      const TileCoord coord = work_.CoordOf(index);
      const GatheredRows rows = RowsOf(coord);
      HONE_NO_UNROLL
      for (int step = 0; step < work_.Steps(index); ++step, at.Advance()) {
        stages.WaitEmpty(at);
        const SharedAddress own = stages.Full(at.stage);
        const SharedAddress full = kCountedBlocks == 1 ? own : MapToBlock(own, 0);
        if (!block.gathers || lane_ == 0) {
          if (kCountedBlocks == 1 || work_.Rank() == 0) MbarrierArriveExpectBytes(own, kBytes);
          const SharedAddress stage = Buffers<block>::Stage(at.stage);
          tiles_.Load(true, stage, coord, step * block.tile_depth, full);
          tiles_.Load(false, stage, coord, step * block.tile_depth, full);
          LoadScales(coord, step, at.stage, full);
        }
        if constexpr (block.gathers) Gather(rows, step, at.stage, full);
      }
    }
    stages.WaitAllEmpty(at);
  }

 private:
  static constexpr int kCountedBlocks = block.CountedBlocks();
  static constexpr int kLeftBytes = block.Left().Bytes();
  static constexpr layout::OperandTile kOfA = block.Tile(!block.swap_ab);
  static constexpr int kRounds = DivideUp(kOfA.extent, 4 * layout::kWarpThreads);

  struct GatheredRows {
    int of_round[kRounds][4];
  };

  // Their maps have a row for each band, and elements of 8 bytes. With groups, A's bands are those
  // of the slots.
  HONE_DEVICE void LoadScales(const TileCoord& coord, int step, U32 stage,
                              SharedAddress full) const {
    if constexpr (block.ScaleTiles() > 0) {
      constexpr int kBands = block.RightBands();
      constexpr int kElements = block.ScaleTiles() * layout::TiledScales::kTileBytes / 8;
      tiles_.LoadBox(Buffers<block>::ScaleTile(stage, 0, 0), maps_[2], step * kElements, coord.row,
                     tiles_.BatchOf(true, coord), full);
      HONE_UNROLL
      for (int band = 0; band < kBands; ++band) {
        const int y = E::kPairing == Pairing::kHalves
                          ? tiles_.FirstColumn(coord, band) / layout::TiledScales::kTileLines
                          : coord.column * kBands + band;
        tiles_.LoadBox(Buffers<block>::ScaleTile(stage, 1 + band, 0), maps_[3], step * kElements, y,
                       tiles_.BatchOf(false, coord), full);
      }
    }
  }

  HONE_DEVICE int LineOf(int round) const { return 4 * (round * layout::kWarpThreads + lane_); }

  // Rows past the group's end repeat its last, and their products are dropped. TMA gives zeros for
  // a row past the end of the map, which has one even if A has none.
  HONE_DEVICE GatheredRows RowsOf(const TileCoord& coord) const {
    GatheredRows rows = {};
    if constexpr (block.gathers) {
      const int first =
          block.swap_ab ? tiles_.FirstColumn(coord, work_.ClusterRow()) : coord.first_m;
      HONE_UNROLL
      for (int i = 0; i < 4 * kRounds; ++i) {
        const int row = sizes_.groups.RowOfA(Min(first + LineOf(i / 4) + i % 4, coord.end_m - 1));
        rows.of_round[i / 4][i % 4] =
            row < 0 ? Max(static_cast<int>(sizes_.groups.rows_of_a), 1) : row;
      }
    }
    return rows;
  }

  HONE_DEVICE void Gather(const GatheredRows& rows, int step, U32 stage, SharedAddress full) const {
    constexpr layout::OperandTile kTile = kOfA;
    const SharedAddress to = Buffers<block>::Stage(stage) + (block.swap_ab ? kLeftBytes : 0);
    HONE_UNROLL
    for (int round = 0; round < kRounds; ++round) {
      if (LineOf(round) >= kTile.extent) break;
      HONE_UNROLL
      for (int k = 0; k < kTile.depth; k += kTile.BoxInner()) {
        TmaGather<kCountedBlocks>(to + kTile.Offset(LineOf(round), k), maps_[block.swap_ab ? 1 : 0],
                                  step * kTile.depth + k, rows.of_round[round], full);
      }
    }
    // Else a lane with nothing to gather could fall a lap behind, and mistake a phase.
    SyncWarp();
  }

  const TensorMap* maps_;
  const EpilogueParams<E>& sizes_;
  const Work<block>& work_;
  TileLoader<block> tiles_;
  int lane_;
};

}  // namespace hone::device::sm100
