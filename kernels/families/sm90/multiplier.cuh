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

  // For all lanes.
  HONE_DEVICE Multiplier(const Work<block>& work, int first_slab, int slice, int lane)
      : stages_(work),
        first_slab_(first_slab),
        slice_k_(slice * kSliceDepth),
        lane_(lane),
        left_(SharedBase() + first_slab * kSlabBytes, slice),
        right_(SharedBase() + kLeftBytes, slice) {}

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
  using Scales = StripScales<block.scales, block.tile_columns>;
  static constexpr int kRunDepth = block.RunDepth();
  static constexpr int kSliceDepth = block.SliceDepth();
  static constexpr bool kInQuarters = kWidensInQuarters<Left, Right, block.interleaved>;
  static constexpr int kInstructionDepth = block.InstructionDepth();
  // TMA could overwrite the left tile before the lanes have read it, but for a proxy fence. The
  // loader makes that, unless other blocks write the tile too.
  static constexpr bool kFencesLeft = block.Widens() && block.cluster_columns > 1;

  // Shared memory is slow to answer beside wgmma, so runs ask a deep ring ahead of time. A short
  // one would get its stages back too late.
  static constexpr bool kWaitsAhead = block.stages >= (block.Widens() ? 4 : 3);
  static constexpr int kSlabBytes = block.Left().Offset(layout::kWgmmaRows, 0);
  static constexpr int kLeftBytes = block.Left().Bytes();

  // The descriptors of the consumer's slice of one operand, in all stages.
  template <layout::OperandTile tile>
  class Descriptors {
   public:
    // The shuffle keeps ptxas from working the word out again before each stage's first wgmma.
    HONE_DEVICE Descriptors(SharedAddress first_stage, int slice) {
      constexpr layout::OperandTile kTile = tile;
      constexpr int kSliceBytes = kTile.Offset(0, kSliceDepth);
      const U64 first = layout::WgmmaDescriptor(kTile, first_stage + slice * kSliceBytes);
      low_word_ = Shuffle(static_cast<int>(first), 0);
    }

    HONE_DEVICE U64 At(U32 stage, int offset) const {
      using layout::DescriptorField;
      constexpr U64 kHighWord = layout::WgmmaDescriptor(tile, 0) >> 32 << 32;
      constexpr U32 kStageField = DescriptorField(block.StageBytes());
      return kHighWord | (low_word_ + stage * kStageField + DescriptorField(offset));
    }

   private:
    U32 low_word_;
  };

  // Where a run starts. `k` counts from the consumer's slice.
  struct Place {
    U32 stage;
    SharedAddress scales;
    int slab;
    int k;
  };

  template <typename Issued>
  HONE_DEVICE void MultiplyWholeStages(Position& at, int steps, Sums& sums, Issued issued) const {
    U32 previous_stage = 0;
    HONE_NO_UNROLL
    for (int step = 0; step < steps; ++step, at.Advance()) {
      WaitFull(at);
      Issue<kSlabs, block.tile_depth>(at.stage, 0, 0, step > 0, sums);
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
    // FP8's runs leave a consumer few cycles to spare. With the first step apart, it zeroes no
    // sums, and its loop has no branch for what happens once in a tile.
    constexpr bool kPeels = !block.Widens();
    if constexpr (!kPeels) {
      HONE_UNROLL
      for (auto& slab : sums) {
        HONE_UNROLL
        for (int i = 0; i < Slab::kCount; ++i) slab.Set(i, 0);
      }
    }
    if constexpr (kWaitsAhead) WaitFull(at);
    if constexpr (kPeels) MultiplyStage<true>(at, steps > 1, sums, [&] { issued(0); });
    HONE_NO_UNROLL
    for (int step = kPeels ? 1 : 0; step < steps; ++step)
      MultiplyStage<false>(at, step + 1 < steps, sums, [&] { issued(step); });
    if constexpr (kInQuarters) {
      HONE_UNROLL
      for (auto& slab : sums) {
        HONE_UNROLL
        for (int i = 0; i < Slab::kCount; ++i) slab.Set(i, 4 * slab.Get(i));
      }
    }
  }

  // It moves `at` to the next stage.
  template <bool begins_sums, typename Issued>
  HONE_DEVICE void MultiplyStage(Position& at, bool has_next, Sums& sums, Issued issued) const {
    if constexpr (!kWaitsAhead) WaitFull(at);
    Position next = at;
    next.Advance();
    const SharedAddress scales = stages_.Scales(at);
    HONE_UNROLL
    for (int k = 0; k < kSliceDepth; k += kRunDepth) {
      HONE_UNROLL
      for (int slab = 0; slab < kSlabs; ++slab) {
        const bool ends_stage = k + kRunDepth == kSliceDepth && slab + 1 == kSlabs;
        MultiplyRun({at.stage, scales, slab, k}, begins_sums && k == 0, sums[slab], [&] {
          if (ends_stage) {
            if constexpr (kFencesLeft) FenceProxyAsync();
            issued();
            if (kWaitsAhead && has_next) WaitFull(next);
          }
          WgmmaWait<0>();
          if (ends_stage) stages_.Release(at.stage, lane_);
        });
      }
    }
    at = next;
  }

  // It calls `drain()` once the run's last instruction is on its way.
  template <typename Drain>
  HONE_DEVICE void MultiplyRun(const Place& run, bool begins_sum, Slab& sum, Drain drain) const {
    if constexpr (block.promote == 0) {
      IssueRun(run, true, sum);
      drain();
      sum.Pin();
    } else {
      const Scales scales(run.scales, LinesOf(run.slab), 0, slice_k_ + run.k);
      Slab part;
      IssueRun(run, false, part);
      drain();
      part.Pin();
      HONE_UNROLL
      for (int i = 0; i < Slab::kCount; ++i) {
        sum.Set(i, begins_sum ? part.Get(i) * scales.Of(i)
                              : MultiplyAdd(part.Get(i), scales.Of(i), sum.Get(i)));
      }
      // Else the compiler would put these off, and need more registers for partial sums.
      sum.Pin();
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
  HONE_DEVICE void Issue(U32 stage, int slab, int first_k, bool accumulate, Slab* sums) const {
    constexpr layout::OperandTile kLeft = block.Left();
    constexpr layout::OperandTile kRight = block.Right();
    WgmmaFence();
    HONE_UNROLL
    for (int k = first_k; k < first_k + depth; k += kInstructionDepth) {
      HONE_UNROLL
      for (int i = 0; i < slabs; ++i) {
        Wgmma<Left, Right, kLeft.mn_major, kRight.mn_major>(
            sums[i], left_.At(stage, (slab + i) * kSlabBytes + kLeft.Offset(0, k)),
            right_.At(stage, kRight.Offset(0, k)), accumulate || k > first_k);
      }
    }
    WgmmaCommit();
  }

  HONE_DEVICE void IssueRun(const Place& run, bool accumulate, Slab& sum) const {
    const auto [stage, scales, slab, first_k] = run;
    if constexpr (block.Widens()) {
      constexpr layout::OperandTile kLeft = block.Left();
      constexpr layout::OperandTile kRight = block.Right();
      constexpr int kFetched = block.FetchedDepth();
      HONE_UNROLL
      for (int fetched = first_k; fetched < first_k + kRunDepth; fetched += kFetched) {
        const StripWidener<Left, Right, kLeft, block.scales, block.interleaved, kFetched,
                           kInQuarters>
            widener(stages_.Tiles({stage}), scales, LinesOf(slab), slice_k_, fetched);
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
            Wgmma<Right, Right>(sum, left[i], right_.At(stage, offset),
                                accumulate || k + i > first_k);
          }
        }
      }
      WgmmaCommit();
    } else {
      Issue<1, kRunDepth>(stage, slab, first_k, accumulate, &sum);
    }
  }

  Stages<block> stages_;
  int first_slab_;
  U32 slice_k_;
  int lane_;
  Descriptors<block.Left()> left_;
  Descriptors<block.Right()> right_;
};

}  // namespace hone::device::sm90
