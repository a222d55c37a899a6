// Hopper's asynchronous matrix instruction. All 128 threads of a warpgroup make each call.
#pragma once

#include "kernels/device/prelude.cuh"
#include "kernels/device/ptx/type_names.cuh"
#include "kernels/device/ptx/wgmma_widths.cuh"

namespace hone::device {

// A thread's share of 64 rows by `columns` of f32 or s32; kernels/layout/accumulator.h says which.
// Index it with constants only, and not between a Wgmma() on it and the wait for that.
template <int columns, typename Sum = float>
struct Accumulator {
  static constexpr int kCount = columns / 2;

  HONE_DEVICE Sum Get(int index) const { return registers[index]; }
  HONE_DEVICE void Set(int index, Sum value) { registers[index] = value; }

  // Emits nothing, but keeps the compiler from moving accesses across this point. It does not know
  // that WgmmaWait() is what fills the registers.
  HONE_DEVICE void Pin() {
    HONE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      if constexpr (kSame<Sum, int>) {
        asm volatile("" : "+r"(registers[i])::"memory");
      } else {
        asm volatile("" : "+f"(registers[i])::"memory");
      }
    }
  }

  Sum registers[kCount];
};

// Needed before the first Wgmma(), and between other accesses to an accumulator and the next one.
HONE_DEVICE void WgmmaFence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

HONE_DEVICE void WgmmaCommit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Returns when all but this warp's newest `pending` groups are complete.
template <int pending>
HONE_DEVICE void WgmmaWait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

// Keeps the making of a left operand ahead of the next WgmmaFence().
HONE_DEVICE void Pin(U32 (&left)[4]) {
  asm volatile("" : "+r"(left[0]), "+r"(left[1]), "+r"(left[2]), "+r"(left[3]));
}

// An instruction's last operands: signs for floats, and transpositions for those of 16 bits.
template <bool... mn_major>
struct WgmmaEnding {
  static constexpr char kText[] = ", 1, 1";
};
template <bool left, bool right>
struct WgmmaEnding<left, right> {
  static constexpr char kText[] = {
      ',', '1', ',', '1', ',', left ? '1' : '0', ',', right ? '1' : '0', 0};
};

#define HONE_NAMES(a, b, c, d) ", %" #a ", %" #b ", %" #c ", %" #d
#define HONE_FLOATS(a, b, c, d) , "+f"(r[a]), "+f"(r[b]), "+f"(r[c]), "+f"(r[d])
#define HONE_INTEGERS(a, b, c, d) , "+r"(r[a]), "+r"(r[b]), "+r"(r[c]), "+r"(r[d])

// clang-format off
#define HONE_WGMMA_START(columns, accumulate_at, types_at)          \
  "{ .reg .pred p; setp.ne.u32 p, %" #accumulate_at ", 0;\n"        \
  "wgmma.mma_async.sync.aligned.m64n" #columns "%" #types_at        \
  " {%0, %1, %2, %3" HONE_FROM_8_TO_##columns(HONE_NAMES) "},"

#define HONE_FROM_REGISTERS(transposition, columns, at0, at1, at2, at3, at4, at5, at6)             \
  asm volatile(HONE_WGMMA_START(columns, at0, at1)                                                 \
      " {%" #at2 ", %" #at3 ", %" #at4 ", %" #at5 "}, %" #at6 ", p, 1, 1" transposition "; }"      \
      : "+f"(r[0]), "+f"(r[1]), "+f"(r[2]), "+f"(r[3]) HONE_FROM_8_TO_##columns(HONE_FLOATS)       \
      : "r"(U32{accumulate}), "C"(TypeNames<Left, Right>::kOfWgmma), "r"(left[0]), "r"(left[1]),   \
        "r"(left[2]), "r"(left[3]), "l"(right))

// sum = (accumulate ? sum : 0) + left (64 x 32 bytes) * right (32 bytes x columns). The operands
// are in shared memory, named by descriptors, and only those of 16 bits can be MN-major. In the
// last form the left one is in registers, laid out as for Mma().
#define HONE_WGMMA(columns, at0, at1, at2, at3, at4, at5, at6)                                     \
  template <typename Left, typename Right, bool left_mn_major, bool right_mn_major>                \
  HONE_DEVICE void Wgmma(Accumulator<columns>& sum, U64 left, U64 right, bool accumulate) {        \
    using Ending = Either<sizeof(Left) == 2, WgmmaEnding<left_mn_major, right_mn_major>, WgmmaEnding<>>; \
    float* r = sum.registers;                                                                      \
    asm volatile(HONE_WGMMA_START(columns, at0, at1) " %" #at2 ", %" #at3 ", p%" #at4 "; }"        \
        : "+f"(r[0]), "+f"(r[1]), "+f"(r[2]), "+f"(r[3]) HONE_FROM_8_TO_##columns(HONE_FLOATS)     \
        : "r"(U32{accumulate}), "C"(TypeNames<Left, Right>::kOfWgmma), "l"(left), "l"(right),      \
          "C"(Ending::kText));                                                                     \
  }                                                                                                \
  template <typename Left, typename Right, bool, bool>                                             \
  HONE_DEVICE void Wgmma(Accumulator<columns, int>& sum, U64 left, U64 right, bool accumulate) {   \
    int* r = sum.registers;                                                                        \
    asm volatile(HONE_WGMMA_START(columns, at0, at1) " %" #at2 ", %" #at3 ", p; }"                 \
        : "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3]) HONE_FROM_8_TO_##columns(HONE_INTEGERS)   \
        : "r"(U32{accumulate}), "C"(TypeNames<Left, Right>::kOfWgmma), "l"(left), "l"(right));     \
  }                                                                                                \
  template <typename Left, typename Right>                                                         \
  HONE_DEVICE void Wgmma(Accumulator<columns>& sum, const U32 (&left)[4], U64 right,               \
                         bool accumulate) {                                                        \
    float* r = sum.registers;                                                                      \
    if constexpr (sizeof(Left) == 2) {                                                             \
      HONE_FROM_REGISTERS(", 0", columns, at0, at1, at2, at3, at4, at5, at6);                      \
    } else {                                                                                       \
      HONE_FROM_REGISTERS("", columns, at0, at1, at2, at3, at4, at5, at6);                         \
    }                                                                                              \
  }
// clang-format on

HONE_EACH_WGMMA_WIDTH(HONE_WGMMA)

#undef HONE_WGMMA
#undef HONE_FROM_REGISTERS
#undef HONE_WGMMA_START
#undef HONE_INTEGERS
#undef HONE_FLOATS
#undef HONE_NAMES

}  // namespace hone::device
