// Blackwell's asynchronous matrix instruction, and the copies that feed it. One thread issues each,
// for its block or, with two `blocks`, for both of a pair.
#pragma once

#include "kernels/device/prelude.cuh"
#include "kernels/layout/tcgen05_descriptors.h"

namespace hone::device {

template <layout::MmaKind kind>
struct KindName;

#define HONE_KIND_NAME(kind, text)         \
  template <>                              \
  struct KindName<layout::MmaKind::kind> { \
    static constexpr char kText[] = text;  \
  };
HONE_KIND_NAME(kF16, "f16")
HONE_KIND_NAME(kTF32, "tf32")
HONE_KIND_NAME(kI8, "i8")
HONE_KIND_NAME(kF8, "f8f6f4")
HONE_KIND_NAME(kMxF8, "mxf8f6f4.block_scale")
HONE_KIND_NAME(kMxF4, "mxf4.block_scale")
// sm_103a takes only the spelling that CUDA 12.9 brought.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1209
HONE_KIND_NAME(kNvF4, "mxf4nvf4.block_scale.block16")
#else
HONE_KIND_NAME(kNvF4, "mxf4nvf4.block_scale.scale_vec::4X")
#endif
#undef HONE_KIND_NAME

// sums = (accumulate ? sums : 0) + left * right, over 32 bytes of K.
struct MmaOperands {
  U32 sums;   // In tensor memory.
  U64 right;  // A matrix descriptor.
  U32 instruction;
  bool accumulate;
};

#define HONE_MMA(operands, ...)                                                      \
  asm volatile(                                                                      \
      "{ .reg .pred p; setp.ne.u32 p, %3, 0;\n"                                      \
      "tcgen05.mma.cta_group::%4.kind::%5 [%0], " operands ", p; }" ::"r"(mma.sums), \
      "l"(mma.right), "r"(mma.instruction), "r"(U32{mma.accumulate}), "n"(blocks),   \
      "C"(KindName<kind>::kText), __VA_ARGS__                                        \
      : "memory")

template <int blocks, layout::MmaKind kind>
HONE_DEVICE void TensorMma(const MmaOperands& mma, U64 left) {
  HONE_MMA("%6, %1, %2", "l"(left));
}

// The left operand is in tensor memory, a row in each lane.
template <int blocks, layout::MmaKind kind>
HONE_DEVICE void TensorMmaFromCells(const MmaOperands& mma, U32 left) {
  HONE_MMA("[%6], %1, %2", "r"(left));
}

// The scales are in tensor memory.
template <int blocks, layout::MmaKind kind>
HONE_DEVICE void TensorMmaScaled(const MmaOperands& mma, U64 left, U32 left_scales,
                                 U32 right_scales) {
  HONE_MMA("%6, %1, %2, [%7], [%8]", "l"(left), "r"(left_scales), "r"(right_scales));
}

#undef HONE_MMA

// Copies a tile of scales from each block's shared memory to its tensor memory. This thread's later
// instructions see it.
template <int blocks>
HONE_DEVICE void TensorCopyScales(U32 to, U64 from) {
  asm volatile("tcgen05.cp.cta_group::%2.32x128b.warpx4 [%0], %1;" ::"r"(to), "l"(from), "n"(blocks)
               : "memory");
}

// Arrives on `barrier` in each block, once this thread's instructions and copies so far are done.
template <int blocks>
HONE_DEVICE void TensorCommit(SharedAddress barrier) {
  if constexpr (blocks == 1) {
    asm volatile(
        "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(barrier)
        : "memory");
  } else {
    asm volatile(
        "tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 "
        "[%0], %1;" ::"r"(barrier),
        "h"(U16{0b11})
        : "memory");
  }
}

}  // namespace hone::device
