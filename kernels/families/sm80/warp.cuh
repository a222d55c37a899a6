// One warp's share of an sm80 block's product.
#pragma once

#include "kernels/device/ptx/mma.cuh"
#include "kernels/device/staged_scales.cuh"
#include "kernels/device/widen.cuh"
#include "kernels/families/sm80/block.h"
#include "kernels/families/sm80/fragments.cuh"

namespace hone::device::sm80 {

// Left and Right are the operands' types in memory.
template <typename Left, typename Right, typename Sum, layout::Sm80Block block>
class WarpProduct {
 public:
  HONE_DEVICE WarpProduct()
      : left_(FirstRow(), FirstK(), Lane()), right_(FirstColumn(), FirstK(), Lane()) {}

  HONE_DEVICE void Start(SharedAddress first_stage) {
    if constexpr (kLooksAhead) Load(first_stage, 0, next_);
  }

  // Operands are loaded a step ahead. `fill(part, parts)` is spread between the steps.
  // `await_next()` gives the next stage, and is called once this one has been read.
  template <typename Fill, typename AwaitNext>
  HONE_DEVICE void AddStage(SharedAddress stage, Fill fill, AwaitNext await_next) {
    constexpr int kSteps = kDepth / kStep;
    constexpr int kFills = Max(kSteps - 1, 1);
    if constexpr (!kLooksAhead) Load(stage, 0, next_);
    Sums part;
    HONE_UNROLL
    for (int step = 0; step < kSteps; ++step) {
      const int k = step * kStep;
      const bool is_last = step == kSteps - 1;
      const Operands operands = next_;
      if (!is_last) Load(stage, k + kStep, next_);
      if (step < kFills) fill(step, kFills);
      if (is_last && kLooksAhead) Load(await_next(), 0, next_);
      if constexpr (block.promote_depth == 0) {
        Multiply(operands, sums_);
      } else {
        if (k % block.promote_depth == 0) part = {};
        Multiply(operands, part);
        if ((k + kStep) % block.promote_depth == 0) Promote(stage, k, part);
      }
    }
    if constexpr (!kLooksAhead) await_next();
  }

  // As Sm80Block lays them out, from `to`.
  HONE_DEVICE void ShareSums(SharedAddress to) const {
    constexpr int kPartBytes = block.PartBytes();
    constexpr int kPitch = block.SumsPitch();
    const SharedAddress own = to + Part() * kPartBytes;
    HONE_UNROLL
    for (int strip = 0; strip < kStrips; ++strip) {
      HONE_UNROLL
      for (int i = 0; i < 4 * kGroups; i += 2) {
        const Sum* const pair = &sums_.of[strip][i / 4][i % 4];
        const int row = FirstRow() + strip * layout::kStripRows + layout::AccumulatorRow(Lane(), i);
        const int column = FirstColumn() + layout::AccumulatorColumn(Lane(), i);
        if constexpr (block.TransposesSums()) {
          StoreShared(own + (column * kPitch + row) * sizeof(Sum), pair[0]);
          StoreShared(own + ((column + 1) * kPitch + row) * sizeof(Sum), pair[1]);
        } else {
          StoreShared(own + (row * kPitch + column) * sizeof(Sum),
                      Vector<Sum, 2>{{pair[0], pair[1]}});
        }
      }
    }
  }

 private:
  static constexpr bool kWidens = block.Widens();
  static constexpr bool kLooksAhead = block.LooksAhead();
  static constexpr int kRows = block.WarpRows();
  static constexpr int kColumns = block.WarpColumns();
  static constexpr int kDepth = block.WarpDepth();
  static constexpr int kStrips = kRows / layout::kStripRows;
  static constexpr int kGroups = kColumns / layout::kGroupColumns;
  static constexpr int kInstructions = kWidens ? 2 : 1;  // Along K, for each load.
  static constexpr int kStep = kInstructions * block.InstructionDepth();
  static constexpr int kLeftBytes = block.Left().Bytes();
  static constexpr int kScalesOffset = block.ScalesOffset();
  using Multiplied = Either<kWidens, Right, Left>;

  struct Sums {
    Sum of[kStrips][kGroups][4];
  };

  struct Operands {
    Word<Right> left[kStrips][kInstructions][4];
    Word<Right> right[kGroups / 2][kInstructions][4];
  };

  HONE_DEVICE static int Lane() { return static_cast<U32>(ThreadIndex()) % layout::kWarpThreads; }
  HONE_DEVICE static U32 Warp() { return static_cast<U32>(ThreadIndex()) / layout::kWarpThreads; }
  HONE_DEVICE static int FirstRow() { return Warp() % block.warps_down * kRows; }
  HONE_DEVICE static int FirstColumn() {
    return Warp() / block.warps_down % block.warps_across * kColumns;
  }
  HONE_DEVICE static int Part() {
    return Warp() / (block.warps_down * block.warps_across) % block.warps_deep;
  }
  HONE_DEVICE static int FirstK() { return Part() * kDepth; }
  HONE_DEVICE static StripLines<> LinesOf(int strip) {
    return {FirstRow() + strip * layout::kStripRows, Lane()};
  }

  HONE_DEVICE void Load(SharedAddress stage, int k, Operands& operands) const {
    HONE_UNROLL
    for (int strip = 0; strip < kStrips; ++strip) {
      if constexpr (kWidens) {
        StripWidener<Left, Right, block.Left(), block.scales, block.interleaved, kWidenedDepth>(
            stage, stage + kScalesOffset, LinesOf(strip), FirstK(), k)
            .Get(0, operands.left[strip]);
      } else {
        left_.Load(stage, strip * layout::kStripRows, k, operands.left[strip][0]);
      }
    }
    HONE_UNROLL
    for (int i = 0; i < kGroups / 2 * kInstructions; ++i) {
      right_.Load(stage + kLeftBytes, i / kInstructions * 2 * layout::kGroupColumns,
                  k + i % kInstructions * kStep / kInstructions,
                  operands.right[i / kInstructions][i % kInstructions]);
    }
  }

  HONE_DEVICE static void Multiply(const Operands& operands, Sums& sums) {
    HONE_UNROLL
    for (int step = 0; step < kInstructions; ++step) {
      HONE_UNROLL
      for (int i = 0; i < kStrips * kGroups; ++i) {
        // Back and forth, so that each instruction has an operand of the one before.
        const int group = i / kStrips;
        const int strip = group % 2 == 0 ? i % kStrips : kStrips - 1 - i % kStrips;
        const Word<Right>* const right = &operands.right[group / 2][step][group % 2 * 2];
        Mma<Multiplied, Right>(sums.of[strip][group], operands.left[strip][step], right[0],
                               right[1]);
      }
    }
  }

  HONE_DEVICE void Promote(SharedAddress stage, int k, const Sums& part) {
    HONE_UNROLL
    for (int strip = 0; strip < kStrips; ++strip) {
      const StripScales<block.scales, kColumns> scales(stage + kScalesOffset, LinesOf(strip),
                                                       FirstColumn(), FirstK() + k);
      HONE_UNROLL
      for (int i = 0; i < 4 * kGroups; ++i) {
        Sum& sum = sums_.of[strip][i / 4][i % 4];
        sum = MultiplyAdd(part.of[strip][i / 4][i % 4], scales.Of(i), sum);
      }
    }
  }

  const FragmentLoader<Multiplied, block.Left(), true> left_;
  const FragmentLoader<Right, block.Right(), false> right_;
  Sums sums_ = {};
  Operands next_ = {};
};

}  // namespace hone::device::sm80
