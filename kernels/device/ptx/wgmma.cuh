// Hopper's asynchronous matrix instruction. All 128 threads of a warpgroup make each call.
#pragma once

#include "kernels/device/prelude.cuh"
#include "kernels/device/ptx/wgmma_widths.cuh"

namespace hone::device {

// A thread's share of 64 rows by `columns` of f32; kernels/layout/accumulator.h says which. Index
// it with constants only, and not between a Wgmma() on it and the wait for that.
template <int columns>
struct Accumulator {
  static constexpr int kCount = columns / 2;

  HONE_DEVICE float Get(int index) const { return registers[index]; }
  HONE_DEVICE void Set(int index, float value) { registers[index] = value; }

  // Emits nothing, but keeps the compiler from moving accesses across this point. It does not know
  // that WgmmaWait() is what fills the registers.
  HONE_DEVICE void Pin() {
    HONE_UNROLL
    for (int i = 0; i < kCount; ++i) asm volatile("" : "+f"(registers[i])::"memory");
  }

  float registers[kCount];
};

// Needed before the first Wgmma(), and between other accesses to an accumulator and the next one.
HONE_DEVICE void WgmmaFence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

HONE_DEVICE void WgmmaCommit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Returns when all but this warp's newest `pending` groups are complete.
template <int pending>
HONE_DEVICE void WgmmaWait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

template <typename T>
struct WgmmaTypes {
  static constexpr char kText[] = "f32.f16.f16";
};
template <>
struct WgmmaTypes<BF16> {
  static constexpr char kText[] = "f32.bf16.bf16";
};

#define HONE_NAMES(a, b, c, d) ", %" #a ", %" #b ", %" #c ", %" #d
#define HONE_OPERANDS(a, b, c, d) , "+f"(r[a]), "+f"(r[b]), "+f"(r[c]), "+f"(r[d])

// sum = (accumulate ? sum : 0) + left (64 x 16) * right (16 x columns), for T of F16 or BF16. The
// operands are in shared memory, named by descriptors.
// clang-format off
#define HONE_WGMMA(columns, left_at, right_at, accumulate_at, types_at, left_major_at, right_major_at) \
  template <typename T, bool left_mn_major, bool right_mn_major>                                   \
  HONE_DEVICE void Wgmma(Accumulator<columns>& sum, U64 left, U64 right, bool accumulate) {        \
    float* r = sum.registers;                                                                      \
    asm volatile(                                                                                  \
        "{ .reg .pred p; setp.ne.u32 p, %" #accumulate_at ", 0;\n"                                 \
        "wgmma.mma_async.sync.aligned.m64n" #columns "k16.%" #types_at                             \
        " {%0, %1, %2, %3" HONE_FROM_8_TO_##columns(HONE_NAMES) "},"                               \
        " %" #left_at ", %" #right_at ", p, 1, 1, %" #left_major_at ", %" #right_major_at "; }"    \
        : "+f"(r[0]), "+f"(r[1]), "+f"(r[2]), "+f"(r[3]) HONE_FROM_8_TO_##columns(HONE_OPERANDS)   \
        : "l"(left), "l"(right), "r"(U32{accumulate}), "C"(WgmmaTypes<T>::kText),                  \
          "n"(int{left_mn_major}), "n"(int{right_mn_major}));                                      \
  }
// clang-format on

HONE_EACH_WGMMA_WIDTH(HONE_WGMMA)

#undef HONE_WGMMA
#undef HONE_OPERANDS
#undef HONE_NAMES

}  // namespace hone::device
