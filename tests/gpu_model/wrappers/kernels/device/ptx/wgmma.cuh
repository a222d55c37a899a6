#pragma once

#include "kernels/device/prelude.cuh"
#include "kernels/device/ptx/type_names.cuh"

namespace hone::gpu_model {

// What has been done to one thread's accumulator, in its warp's counts of instructions.
struct AccumulatorState {
  int last_wgmma = 0;
  Site wgmma_site;
  int fences_before_access = 0;
};

// One lane's part in a wgmma.
struct WgmmaOperands {
  void* registers;
  AccumulatorState* state;
  int columns;
  DType left_type;
  DType right_type;
  device::U64 left;
  bool left_mn_major;
  device::U64 right;
  bool right_mn_major;
  bool accumulate;
  const device::U32* left_registers = nullptr;  // In place of its descriptor.
};

void AccessAccumulator(AccumulatorState& state, int index, int count, Site site);
void IssueWgmma(WgmmaOperands operands, Site site);
void WaitForWgmma(int pending, Site site);

}  // namespace hone::gpu_model

namespace hone::device {

template <int columns, typename Sum = float>
struct Accumulator {
  static_assert(columns % 8 == 0 && columns >= 8 && columns <= 256);
  static constexpr int kCount = columns / 2;

  // Registers hold junk at first.
  Accumulator() { __builtin_memset(values, 0xFF, sizeof(values)); }

  Sum Get(int index, HONE_SITE) const {
    gpu_model::AccessAccumulator(state, index, kCount, site);
    return values[index];
  }

  void Set(int index, Sum value, HONE_SITE) {
    gpu_model::AccessAccumulator(state, index, kCount, site);
    values[index] = value;
  }

  void Pin() {}

  // Not named as on the GPU, so that a kernel that goes around Get() and Set() does not compile.
  Sum values[kCount];
  mutable gpu_model::AccumulatorState state;
};

void WgmmaFence(HONE_SITE);
void WgmmaCommit(HONE_SITE);

template <int pending>
void WgmmaWait(HONE_SITE) {
  gpu_model::WaitForWgmma(pending, site);
}

inline void Pin(U32 (& /*left*/)[4]) {}

template <typename Left, typename Right, bool left_mn_major, bool right_mn_major, int columns,
          typename Sum>
void Wgmma(Accumulator<columns, Sum>& sum, U64 left, U64 right, bool accumulate, HONE_SITE) {
  static_assert(sizeof(Left) == 2 || (!left_mn_major && !right_mn_major));
  static_assert(kSame<Sum, float> || columns <= 32 || columns % 16 == 0);
  gpu_model::IssueWgmma(
      {sum.values, &sum.state, columns, gpu_model::TypeOf<Left>(), gpu_model::TypeOf<Right>(), left,
       left_mn_major, right, right_mn_major, accumulate},
      site);
}

template <typename Left, typename Right, int columns>
void Wgmma(Accumulator<columns>& sum, const U32 (&left)[4], U64 right, bool accumulate, HONE_SITE) {
  gpu_model::IssueWgmma({sum.values, &sum.state, columns, gpu_model::TypeOf<Left>(),
                         gpu_model::TypeOf<Right>(), 0, false, right, false, accumulate, left},
                        site);
}

}  // namespace hone::device
