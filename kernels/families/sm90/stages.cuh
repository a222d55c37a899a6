// What sm90's roles share: the ring of stages, and the rule for the previous grid.
#pragma once

#include "kernels/device/pipeline.cuh"
#include "kernels/device/ptx/grid.cuh"
#include "kernels/families/sm90/block.h"
#include "kernels/families/tma/work.cuh"

namespace hone::device::sm90 {

// The previous grid may still use any operand, so each role calls this before it first touches
// global memory, and as late as it can. Only a constant B may be read sooner.
template <layout::Sm90Block block>
HONE_DEVICE void WaitForOperands() {
  if constexpr (block.Overlaps()) WaitForPreviousGrid();
}

template <layout::Sm90Block block>
class Stages : public Pipeline<block.stages, block.Peers()> {
 public:
  using Position = RingPosition<block.stages>;

  HONE_DEVICE explicit Stages(const Work<block>& work)
      : Stages::Pipeline(SharedBase() + kBarriersOffset, work.FirstPeerRank()) {}

  // The left operand's tile, and then the right one's.
  HONE_DEVICE static SharedAddress Tiles(const Position& at) {
    constexpr int kBytes = block.StageBytes();
    return SharedBase() + at.stage * kBytes;
  }

  HONE_DEVICE static SharedAddress Scales(const Position& at) {
    constexpr int kOffset = block.ScalesOffset();
    constexpr int kBytes = block.scales.Bytes();
    return SharedBase() + kOffset + (2 * at.stage + at.phase) * kBytes;
  }

 private:
  static constexpr int kBarriersOffset = block.PipelineBarriersOffset();
};

}  // namespace hone::device::sm90
