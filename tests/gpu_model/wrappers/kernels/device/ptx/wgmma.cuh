#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::gpu_model {

// What has been done to one thread's accumulator, in its warp's counts of instructions.
struct AccumulatorState {
  int last_wgmma = 0;
  Site wgmma_site;
  int fences_before_access = 0;
};

// One lane's part in a wgmma.
struct WgmmaOperands {
  float* registers;
  AccumulatorState* state;
  int columns;
  bool is_bf16;
  device::U64 left;
  bool left_mn_major;
  device::U64 right;
  bool right_mn_major;
  bool accumulate;
};

void AccessAccumulator(AccumulatorState& state, int index, int count, Site site);
void IssueWgmma(WgmmaOperands operands, Site site);
void WaitForWgmma(int pending, Site site);

}  // namespace hone::gpu_model

namespace hone::device {

template <int columns>
struct Accumulator {
  static_assert(columns % 8 == 0 && columns >= 8 && columns <= 256);
  static constexpr int kCount = columns / 2;

  // Registers hold junk at first.
  Accumulator() { __builtin_memset(values, 0xFF, sizeof(values)); }

  float Get(int index, HONE_SITE) const {
    gpu_model::AccessAccumulator(state, index, kCount, site);
    return values[index];
  }

  void Set(int index, float value, HONE_SITE) {
    gpu_model::AccessAccumulator(state, index, kCount, site);
    values[index] = value;
  }

  void Pin() {}

  // Not named as on the GPU, so that a kernel that goes around Get() and Set() does not compile.
  float values[kCount];
  mutable gpu_model::AccumulatorState state;
};

void WgmmaFence(HONE_SITE);
void WgmmaCommit(HONE_SITE);

template <int pending>
void WgmmaWait(HONE_SITE) {
  gpu_model::WaitForWgmma(pending, site);
}

template <typename T, bool left_mn_major, bool right_mn_major, int columns>
void Wgmma(Accumulator<columns>& sum, U64 left, U64 right, bool accumulate, HONE_SITE) {
  gpu_model::IssueWgmma({sum.values, &sum.state, columns, kSame<T, BF16>, left, left_mn_major,
                         right, right_mn_major, accumulate},
                        site);
}

}  // namespace hone::device
