// A consumer warpgroup's loop over K, which multiplies stages into its slabs by wgmma.
#pragma once

#include "kernels/device/ptx/tma.cuh"
#include "kernels/device/ptx/wgmma.cuh"
#include "kernels/device/staged_scales.cuh"
#include "kernels/device/widen.cuh"
#include "kernels/families/sm90/stages.cuh"

namespace hone::device::sm90 {

// Left and Right are the operands' types in memory.
template <typename Left, typename Right, layout::Sm90Block block>
class Multiplier {
 public:
  static constexpr int kSlabs = block.SlabsPerConsumer();
  using Position = RingPosition<block.stages>;
  using Sum = Either<kSame<Right, I8>, int, float>;
  using Slab = Accumulator<block.tile_columns, Sum>;
  using Sums = Slab[kSlabs];

  HONE_DEVICE Multiplier(const Work<block>& work, int first_slab, int lane)
      : stages_(work), first_slab_(first_slab), lane_(lane) {}

  // Multiplies one tile. Calls `issued(step)` once each step's instructions are on their way.
  template <typename Issued>
  HONE_DEVICE void Run(Position& at, int steps, Sums& sums, Issued issued) const {
    if constexpr (kRunDepth > 0) {
      MultiplyInRuns(at, steps, sums, issued);
    } else {
      MultiplyWholeStages(at, steps, sums, issued);
    }
  }

 private:
  static constexpr int kRunDepth = block.RunDepth();
  static constexpr int kInstructionDepth = block.InstructionDepth();
  // TMA could overwrite the weights before the lanes have read them, but for a proxy fence. The
  // loader makes that, unless other blocks write them too.
  static constexpr bool kFencesWeights = block.Widens() && block.cluster_columns > 1;

  template <typename Issued>
  HONE_DEVICE void MultiplyWholeStages(Position& at, int steps, Sums& sums, Issued issued) const {
    U32 previous_stage = 0;
    HONE_NO_UNROLL
    for (int step = 0; step < steps; ++step, at.Advance()) {
      WaitFull(at);
      Issue<kSlabs, block.tile_depth>(stages_.Tiles(at), 0, 0, step > 0, sums);
      issued(step);
      WgmmaWait<block.mma_depth - 1>();
      if constexpr (block.mma_depth == 1) {
        stages_.Release(at.stage, lane_);
      } else {
        if (step > 0) stages_.Release(previous_stage, lane_);
        previous_stage = at.stage;
      }
    }
    if constexpr (block.mma_depth > 1) {
      WgmmaWait<0>();
      stages_.Release(previous_stage, lane_);
    }
    HONE_UNROLL
    for (int slab = 0; slab < kSlabs; ++slab) sums[slab].Pin();
  }

  // Takes a run of K and a slab at a time, and waits for each. That serves operands which are
  // widened in registers, and partial sums which are scaled or promoted to full f32. While one
  // warpgroup does that arithmetic, another has the tensor cores.
  template <typename Issued>
  HONE_DEVICE void MultiplyInRuns(Position& at, int steps, Sums& sums, Issued issued) const {
    HONE_UNROLL
    for (auto& slab : sums) {
      HONE_UNROLL
      for (int i = 0; i < Slab::kCount; ++i) slab.Set(i, 0);
    }
    // Shared memory is slow to answer beside wgmma, so a deep ring is asked ahead of time. A short
    // one would get its stages back too late.
    constexpr bool kWaitsAhead = block.stages >= 4;
    if constexpr (kWaitsAhead) WaitFull(at);
    HONE_NO_UNROLL
    for (int step = 0; step < steps; ++step, at.Advance()) {
      if constexpr (!kWaitsAhead) WaitFull(at);
      Position next = at;
      next.Advance();
      const SharedAddress tiles = stages_.Tiles(at);
      const SharedAddress scales = stages_.Scales(at);
      HONE_UNROLL
      for (int k = 0; k < block.tile_depth; k += kRunDepth) {
        HONE_UNROLL
        for (int slab = 0; slab < kSlabs; ++slab) {
          const bool ends_stage = k + kRunDepth == block.tile_depth && slab + 1 == kSlabs;
          const auto multiply = [&](Slab& sum, bool accumulate) {
            IssueRun(tiles, scales, slab, k, accumulate, sum);
            if (ends_stage) {
              if constexpr (kFencesWeights) FenceProxyAsync();
              issued(step);
              if (kWaitsAhead && step + 1 < steps) WaitFull(next);
            }
            WgmmaWait<0>();
            sum.Pin();
            if (ends_stage) stages_.Release(at.stage, lane_);
          };
          if constexpr (block.promote == 0) {
            multiply(sums[slab], true);
          } else {
            const StripScales<block.scales, block.tile_columns> scale(scales, LinesOf(slab), 0, k);
            Slab part;
            multiply(part, false);
            HONE_UNROLL
            for (int i = 0; i < Slab::kCount; ++i)
              sums[slab].Set(i, MultiplyAdd(part.Get(i), scale.Of(i), sums[slab].Get(i)));
            // Else the compiler would put these off, and need a second slab of partial sums.
            sums[slab].Pin();
          }
        }
      }
    }
  }

  HONE_DEVICE void WaitFull(const Position& at) const {
    stages_.WaitFull(at);
    if constexpr (block.gathers) FenceProxyAsync();
  }

  // Of the warp's strip.
  HONE_DEVICE StripLines<block.LineStride()> LinesOf(int slab) const {
    constexpr layout::Sm90Block kBlock = block;
    const U32 warp =
        static_cast<U32>(ThreadIndex()) / layout::kWarpThreads % layout::kWarpgroupWarps;
    const U32 row = (first_slab_ + slab) * layout::kWgmmaRows + warp * layout::kStripRows;
    return {static_cast<int>(kBlock.LineOf(row)), lane_};
  }

  // One commit group, for `slabs` from `slab` and `depth` of K from `first_k`.
  template <int slabs, int depth>
  HONE_DEVICE void Issue(SharedAddress tiles, int slab, int first_k, bool accumulate,
                         Slab* sums) const {
    using layout::DescriptorField;
    constexpr layout::OperandTile kLeft = block.Left();
    constexpr layout::OperandTile kRight = block.Right();
    constexpr int kSlabBytes = kLeft.Offset(layout::kWgmmaRows, 0);
    const U64 left = layout::WgmmaDescriptor(kLeft, tiles + first_slab_ * kSlabBytes);
    const U64 right = layout::WgmmaDescriptor(kRight, tiles + kLeft.Bytes());
    WgmmaFence();
    HONE_UNROLL
    for (int k = first_k; k < first_k + depth; k += kInstructionDepth) {
      HONE_UNROLL
      for (int i = 0; i < slabs; ++i) {
        Wgmma<Left, Right, kLeft.mn_major, kRight.mn_major>(
            sums[i], left + DescriptorField((slab + i) * kSlabBytes + kLeft.Offset(0, k)),
            right + DescriptorField(kRight.Offset(0, k)), accumulate || k > first_k);
      }
    }
    WgmmaCommit();
  }

  HONE_DEVICE void IssueRun(SharedAddress tiles, SharedAddress scales, int slab, int first_k,
                            bool accumulate, Slab& sum) const {
    if constexpr (block.Widens()) {
      constexpr layout::OperandTile kLeft = block.Left();
      constexpr layout::OperandTile kRight = block.Right();
      const U64 right = layout::WgmmaDescriptor(kRight, tiles + kLeft.Bytes());
      constexpr int kFetched = block.FetchedDepth();
      HONE_UNROLL
      for (int fetched = first_k; fetched < first_k + kRunDepth; fetched += kFetched) {
        const StripWidener<Left, Right, kLeft, block.scales, block.interleaved, kFetched> widener(
            tiles, scales, LinesOf(slab), 0, fetched);
        HONE_UNROLL
        for (int k = fetched; k < fetched + kFetched; k += kWidenedDepth) {
          U32 left[2][4];
          widener.Get(k - fetched, left);
          Pin(left[0]);
          Pin(left[1]);
          WgmmaFence();
          HONE_UNROLL
          for (int i = 0; i < 2; ++i) {
            const int offset = kRight.Offset(0, k + i * kInstructionDepth);
            Wgmma<Right>(sum, left[i], right + layout::DescriptorField(offset),
                         accumulate || k + i > first_k);
          }
        }
      }
      WgmmaCommit();
    } else {
      Issue<1, kRunDepth>(tiles, slab, first_k, accumulate, &sum);
    }
  }

  Stages<block> stages_;
  int first_slab_;
  int lane_;
};

}  // namespace hone::device::sm90
