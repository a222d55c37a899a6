// The loader: the one producer thread that fills stages by TMA. It runs ahead into the next tile
// during an epilogue.
#pragma once

#include "kernels/families/sm90/scale_loader.cuh"
#include "kernels/families/tma/loader.cuh"

namespace hone::device::sm90 {

// `maps`, `columns` and `part_starts` are as for a TileLoader. Without groups, `coord` is the first
// tile's. `scales_of(coord)` gives a tile's ScaleLoader, or NoScales.
template <layout::Sm90Block block, typename ScalesOf>
HONE_DEVICE void RunLoader(const TensorMap* maps, int columns, const Work<block>& work,
                           TileCoord coord, const int* part_starts, ScalesOf scales_of) {
  constexpr int kTmaBytes =
      (block.gathers ? block.Tile(block.swap_ab).Bytes() : block.StageBytes()) +
      decltype(scales_of(TileCoord()))::kTmaBytes;
  using Position = RingPosition<block.stages>;
  const Stages<block> stages(work);
  const TileLoader<block> tiles(maps, columns, work, part_starts);
  const auto load = [&](bool is_left, const Position& at, const TileCoord& coord, int k) {
    tiles.Load(is_left, stages.Tiles(at), coord, k, stages.Full(at.stage));
  };

  Position at;
  for (const U32 item : work.Items()) {
    if (block.max_groups > 0 || item != work.First()) coord = work.CoordOf(item);
    const int first_k = work.FirstK(item);
    const int steps = work.Steps(item);
    const auto scales = scales_of(coord);
    int step = 0;
    if (block.Overlaps() && item == work.First()) {
      // A constant B fills the ring while the previous grid ends, and A follows.
      const int early = block.head_start == layout::HeadStart::kB ? Min(steps, +block.stages) : 0;
      HONE_NO_UNROLL
      for (Position ahead; step < early; ++step, ahead.Advance()) {
        stages.Acquire(ahead, kTmaBytes);
        load(block.swap_ab, ahead, coord, first_k + step * block.tile_depth);
      }
      WaitForOperands<block>();
      HONE_NO_UNROLL
      for (step = 0; step < early; ++step, at.Advance()) {
        load(!block.swap_ab, at, coord, first_k + step * block.tile_depth);
        scales.Load(stages, at, first_k + step * block.tile_depth);
      }
    }
    HONE_NO_UNROLL
    for (; step < steps; ++step, at.Advance()) {
      stages.Acquire(at, kTmaBytes);
      // Consumers read the left tile by ordinary loads. With multicast, the Multiplier makes the
      // fence.
      if constexpr (block.Widens() && block.cluster_columns == 1) FenceProxyAsync();
      load(false, at, coord, first_k + step * block.tile_depth);
      load(true, at, coord, first_k + step * block.tile_depth);
      scales.Load(stages, at, first_k + step * block.tile_depth);
    }
  }
  stages.Drain(at);
}

}  // namespace hone::device::sm90
