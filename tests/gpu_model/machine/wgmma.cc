#include "kernels/device/ptx/wgmma.cuh"

#include <array>
#include <cstring>

#include "kernels/device/ptx/convert.cuh"
#include "tests/gpu_model/machine/addressing.h"
#include "tests/gpu_model/machine/collective.h"
#include "tests/gpu_model/machine/tensor_core.h"

namespace hone::gpu_model {
namespace {

constexpr int kChunk = 8;  // 16-bit elements in 16 bytes: the ISA's T.
constexpr int kChunkBytes = 16;
constexpr int kMostColumns = 256;

// A matrix in shared memory, as the ISA's matrix descriptor and canonical layouts define it.
class Descriptor {
 public:
  Descriptor(uint64_t bits, bool mn_major, const Origin& origin)
      : start_(Bytes(bits)),
        leading_(Bytes(bits >> 16)),
        stride_(Bytes(bits >> 32)),
        swizzle_(std::array{0, 128, 64, 32}[bits >> 62]),
        mn_major_(mn_major) {
    if ((bits >> 49 & 7) != 0)
      Fail(kUndefined, origin, "sets a base offset, which is not modelled");
  }

  bool mn_major() const { return mn_major_; }

  // Of the 16 bytes that start at this place and run along the major dimension. `k` counts 16 bits.
  uint32_t ChunkOffset(int mn, int k) const {
    const int span = swizzle_ == 0 ? kChunkBytes : swizzle_;
    int offset = 0;
    if (!mn_major_) {
      offset =
          mn % 8 * span + mn / 8 * stride_ + k / kChunk * (swizzle_ == 0 ? leading_ : kChunkBytes);
    } else if (swizzle_ == 0) {
      offset = mn / kChunk * stride_ + k % 8 * span + k / 8 * leading_;
    } else {
      offset = 2 * mn % span + 2 * mn / span * leading_ + k % 8 * span + k / 8 * stride_;
    }
    return Swizzled(start_ + offset, swizzle_);
  }

 private:
  static int Bytes(uint64_t field) { return static_cast<int>(field & 0x3FFF) << 4; }

  int start_;
  int leading_;
  int stride_;
  int swizzle_;
  bool mn_major_;
};

// Too large for a fiber's stack.
using Operand = std::array<Line, kMostColumns>;

void Fetch(const Thread& thread, const Access& access, const Descriptor& matrix, DType type,
           int first, int count, Operand& lines) {
  for (int mn = 0; mn < count; mn += matrix.mn_major() ? kChunk : 1) {
    for (int k = 0; k < 2 * kChunk; k += matrix.mn_major() ? 1 : kChunk) {
      const uint32_t offset = matrix.ChunkOffset(first + mn, k);
      const std::byte* chunk = SharedBytes(*thread.block, access.origin, offset, kChunkBytes);
      thread.block->history.Read(thread, access, offset, kChunkBytes);
      if (!matrix.mn_major()) {
        ReadValues(type, chunk, kChunkBytes, &lines[mn][2 * k / SizeBytes(type)]);
        continue;
      }
      std::array<double, kChunk> values{};
      ReadValues(type, chunk, kChunkBytes, values.data());
      for (int i = 0; i < kChunk; ++i) lines[mn + i][k] = values[i];
    }
  }
}

// Of each eight columns, lane l has two of row l/4 and then the same two of the row 8 below.
void Accumulate(const Warp& warp, const WgmmaOperands& operands, const Operand& left,
                const Operand& right) {
  for (int lane = 0; lane < kWarpLanes; ++lane) {
    void* registers = OperandsOf<WgmmaOperands>(warp, lane).registers;
    for (int i = 0; i < operands.columns / 2; ++i) {
      AddProduct(operands.left_type, left[lane / 4 + i / 2 % 2 * 8],
                 right[i / 4 * 8 + lane % 4 * 2 + i % 2], operands.accumulate, registers, i);
    }
  }
}

void ClaimAccumulators(Warp& warp, const WgmmaOperands& operands, Site site) {
  for (const Thread& thread : warp.threads) {
    const auto& lane = OperandsOf<WgmmaOperands>(warp, thread.lane());
    if (lane.left != operands.left || lane.right != operands.right ||
        lane.accumulate != operands.accumulate) {
      Fail(kUndefined, thread.At(site), "gives wgmma other operands than the rest of its warp");
    }
    if (lane.state->fences_before_access == warp.wgmma_fences) {
      Fail(kAccumulatorInUse, thread.At(site),
           "issues wgmma with no wgmma.fence since the accumulator's last access");
    }
    lane.state->last_wgmma = static_cast<int>(warp.wgmmas.issued);
    lane.state->wgmma_site = site;
  }
}

}  // namespace

// The sums are made at once, but the operands and the accumulator stay in use until the wait.
void IssueWgmma(WgmmaOperands operands, Site site) {
  Collective("wgmma.mma_async", Lanes::kAll, site, &operands, [&](Warp& warp) {
    thread_local Operand left;
    thread_local Operand right;
    const Thread& first = warp.threads[0];
    const Access access{first.At(site), warp.wgmmas.actor, ++warp.wgmmas.issued, Path::kWgmma};
    ClaimAccumulators(warp, operands, site);
    IssueWithWarpgroup(warp, site, {operands.left, operands.right});
    if (operands.left_registers == nullptr) {
      Fetch(first, access, {operands.left, operands.left_mn_major, access.origin},
            operands.left_type, first.index / kWarpLanes % kWarpgroupWarps * kWarpRows, kWarpRows,
            left);
    }
    for (int lane = 0; operands.left_registers != nullptr && lane < kWarpLanes; ++lane) {
      ReadFragment(operands.left_type, OperandsOf<WgmmaOperands>(warp, lane).left_registers, lane,
                   kWarpRows, left.data());
    }
    Fetch(first, access, {operands.right, operands.right_mn_major, access.origin},
          operands.right_type, 0, operands.columns, right);
    Accumulate(warp, operands, left, right);
  });
}

void WaitForWgmma(int pending, Site site) {
  Collective("wgmma.wait_group", Lanes::kAll, site, nullptr,
             [&](Warp& warp) { Acquire(warp, warp.wgmmas.Wait(pending)); });
}

void AccessAccumulator(AccumulatorState& state, int index, int count, Site site) {
  const Thread& thread = Scheduler::Current();
  if (index < 0 || index >= count) {
    Fail(kOutOfBounds, thread.At(site), "uses register ", index, " of an accumulator of ", count);
  }
  if (static_cast<Time>(state.last_wgmma) > thread.warp->wgmmas.completed) {
    Fail(kAccumulatorInUse, thread.At(site),
         "uses an accumulator before the wait for the wgmma of ",
         ToString(thread.At(state.wgmma_site)));
  }
  state.fences_before_access = thread.warp->wgmma_fences;
}

}  // namespace hone::gpu_model

namespace hone::device {

using gpu_model::Lanes;
using gpu_model::Warp;

void WgmmaFence(gpu_model::Site site) {
  Collective("wgmma.fence", Lanes::kAll, site, nullptr, [](Warp& warp) { ++warp.wgmma_fences; });
}

void WgmmaCommit(gpu_model::Site site) {
  Collective("wgmma.commit_group", Lanes::kAll, site, nullptr,
             [](Warp& warp) { warp.wgmmas.groups.push_back(warp.wgmmas.issued); });
}

}  // namespace hone::device
