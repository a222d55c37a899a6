// Blackwell's tensor memory. An address is a layout::TensorCell's. All but the fences are for whole
// warps, and `blocks` is 2 throughout a kernel whose blocks work in pairs.
#pragma once

#include "kernels/device/prelude.cuh"
#include "kernels/layout/tensor_memory.h"

namespace hone::device {

// Waits for `columns`, a power of two from 32, and writes their address to `to`. A block gets no
// more after that. In a pair, one warp of each block makes the call, once both are running.
template <int blocks>
HONE_DEVICE void TensorAllocate(SharedAddress to, int columns) {
  asm volatile("tcgen05.alloc.cta_group::%2.sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(to),
               "r"(columns), "n"(blocks)
               : "memory");
  asm volatile("tcgen05.relinquish_alloc_permit.cta_group::%0.sync.aligned;" ::"n"(blocks));
}

// Every block must, once it and its peer have finished with the columns.
template <int blocks>
HONE_DEVICE void TensorFree(U32 address, int columns) {
  asm volatile("tcgen05.dealloc.cta_group::%2.sync.aligned.b32 %0, %1;" ::"r"(address),
               "r"(columns), "n"(blocks)
               : "memory");
}

// A barrier orders accesses to tensor memory only with one of these on each side.
HONE_DEVICE void TensorFenceBeforeSync() {
  asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory");
}
HONE_DEVICE void TensorFenceAfterSync() {
  asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
}

HONE_DEVICE void TensorWaitLoads() { asm volatile("tcgen05.wait::ld.sync.aligned;" ::: "memory"); }
HONE_DEVICE void TensorWaitStores() { asm volatile("tcgen05.wait::st.sync.aligned;" ::: "memory"); }

template <layout::AccessShape shape>
struct ShapeName;

#define HONE_SHAPE_NAME(shape, text)             \
  template <>                                    \
  struct ShapeName<layout::AccessShape::shape> { \
    static constexpr char kText[] = text;        \
  };
HONE_SHAPE_NAME(k32x32, "32x32b")
HONE_SHAPE_NAME(k16x64, "16x64b")
HONE_SHAPE_NAME(k16x128, "16x128b")
HONE_SHAPE_NAME(k16x256, "16x256b")
HONE_SHAPE_NAME(k16x32x2, "16x32bx2")
#undef HONE_SHAPE_NAME

// The last operand, which only 16x32bx2 has: the columns from its first part to its second.
template <layout::AccessShape shape, int repeats>
struct SplitOffset {
  static constexpr char kText[] = " ";
};
template <int repeats>
struct SplitOffset<layout::AccessShape::k16x32x2, repeats> {
  static constexpr char kText[] = {',', repeats < 10 ? ' ' : '0' + repeats / 10, '0' + repeats % 10,
                                   0};
};

// clang-format off
#define HONE_OUT4(i) "=r"(r[i]), "=r"(r[(i) + 1]), "=r"(r[(i) + 2]), "=r"(r[(i) + 3])
#define HONE_OUT8(i) HONE_OUT4(i), HONE_OUT4((i) + 4)
#define HONE_OUT16(i) HONE_OUT8(i), HONE_OUT8((i) + 8)
#define HONE_OUT32(i) HONE_OUT16(i), HONE_OUT16((i) + 16)
#define HONE_NAMES4 "%0, %1, %2, %3"
#define HONE_NAMES8 HONE_NAMES4 ", %4, %5, %6, %7"
#define HONE_NAMES16 HONE_NAMES8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define HONE_NAMES32 HONE_NAMES16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"

// Warp w of a warpgroup reaches the 32 lanes from 32w.
#define HONE_TENSOR_LOAD(count, at1, at2, at3)                                                     \
  template <layout::AccessShape shape, int repeats>                                                \
  HONE_DEVICE void TensorLoad(U32 address, U32 (&r)[count]) {                                      \
    asm volatile("tcgen05.ld.sync.aligned.%" #at1 ".x%" #at2 ".b32 {" HONE_NAMES##count "},"       \
                 " [%" #count "]%" #at3 ";"                                                        \
        : HONE_OUT##count(0)                                                                       \
        : "r"(address), "C"(ShapeName<shape>::kText), "n"(repeats),                                \
          "C"(SplitOffset<shape, repeats>::kText));                                                \
  }
// clang-format on
HONE_TENSOR_LOAD(4, 5, 6, 7)
HONE_TENSOR_LOAD(8, 9, 10, 11)
HONE_TENSOR_LOAD(16, 17, 18, 19)
HONE_TENSOR_LOAD(32, 33, 34, 35)

#undef HONE_TENSOR_LOAD
#undef HONE_NAMES32
#undef HONE_NAMES16
#undef HONE_NAMES8
#undef HONE_NAMES4
#undef HONE_OUT32
#undef HONE_OUT16
#undef HONE_OUT8
#undef HONE_OUT4

// Stores a strip's left operands of two 16-bit instructions, as mma.sync would take them. That is
// the shape 16x128b, and makes 16 columns.
HONE_DEVICE void TensorStoreOperands(U32 address, const U32 (&left)[2][4]) {
  asm volatile(
      "tcgen05.st.sync.aligned.16x128b.x4.b32 [%0], {%1, %2, %3, %4, %5, %6, %7, %8};" ::"r"(
          address),
      "r"(left[0][0]), "r"(left[0][1]), "r"(left[0][2]), "r"(left[0][3]), "r"(left[1][0]),
      "r"(left[1][1]), "r"(left[1][2]), "r"(left[1][3])
      : "memory");
}

}  // namespace hone::device
