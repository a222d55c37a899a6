// The warps that take quantised weights from a stage, and put them in tensor memory in 16 bits.
#pragma once

#include "kernels/device/ptx/tma.cuh"
#include "kernels/device/scales.cuh"
#include "kernels/device/widen.cuh"
#include "kernels/families/sm100/buffers.cuh"
#include "kernels/families/tma/work.cuh"

namespace hone::device::sm100 {

// A warp's whole life. `lines` and `all_k` are the weights' extents.
template <typename Narrow, typename Wide, layout::Sm100Block block>
HONE_DEVICE void WidenWeights(const Work<block>& work, Buffers<block> buffers,
                              const GlobalTensor<const void>& zeros, int lines, int all_k, int warp,
                              int lane) {
  using Raw = RawWeights<Narrow, block.Left(), block.interleaved, kWidenedDepth>;
  using Widener = PairWidener<Narrow, Wide, block.grids.zero.Exists()>;
  typename Buffers<block>::StageRing::Position stage;
  typename Buffers<block>::SlotRing::Position slot;
  for (U32 index = work.First(); index < work.End(); index += work.Stride()) {
    const TileCoord coord = work.CoordOf(index);
    HONE_NO_UNROLL
    for (int step = 0; step < work.Steps(index); ++step, stage.Advance(), slot.Advance()) {
      buffers.Stages().WaitFull(stage);
      buffers.Slots().WaitEmpty(slot);
      TensorFenceAfterSync();
      HONE_UNROLL
      for (int strip = 0; strip < 2; ++strip) {
        const StripLines<> rows = {
            (warp % layout::kWarpgroupWarps * 2 + strip) * layout::kStripRows, lane};
        HONE_UNROLL
        for (int k = 0; k < block.tile_depth; k += kWidenedDepth) {
          // Past either end, any zero point will do: the products are dropped, or A is zero.
          const auto widener_of = [&](int i) {
            if constexpr (!block.grids.zero.Exists()) return Widener();
            const int line = Min<int>(work.FirstRow(coord) + rows.OfLane(i), lines - 1);
            const auto* const zero = ScaleAt<block.grids.zero>(
                zeros, coord.batch, line, Min(step * block.tile_depth + k, all_k - 1));
            return Widener(NumberOfLine(LoadGlobal(zero), line));
          };
          const Widener wideners[] = {widener_of(0), widener_of(1)};
          U32 left[2][4];
          WidenOperands(
              Raw(buffers.Stage(stage.stage), rows, 0, k), 0, left,
              [&](int i, int /*step*/, SpreadPair spread) { return wideners[i](spread); });
          TensorStoreOperands(buffers.Slot(slot.stage) + LanesOf(warp, strip) + k / 2, left);
        }
      }
      // The lanes have read the stage themselves, and TMA will overwrite it.
      FenceProxyAsync();
      TensorWaitStores();
      buffers.TellMultiplier(buffers.Slots().Full(slot.stage), lane);
    }
  }
  buffers.Slots().WaitAllEmpty(slot);
}

}  // namespace hone::device::sm100
