// The matrix instruction of a warp, on registers. All 32 lanes make each call.
#pragma once

#include "kernels/device/prelude.cuh"
#include "kernels/device/ptx/type_names.cuh"

namespace hone::device {

// sum (16 x 8) += left (16 x 32 bytes) * right (32 bytes x 8). Lane l has word l mod 4 of 16 bytes
// of K: for `left` in rows l/4 and l/4 + 8 of each half of K in turn, for `right` in column l/4.
// kernels/layout/accumulator.h has the sums.
template <typename Left, typename Right>
HONE_DEVICE void Mma(float (&sum)[4], const U32 (&left)[4], U32 first, U32 second) {
  asm("mma.sync.aligned.m16n8%10 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(first), "r"(second),
        "C"(TypeNames<Left, Right>::kOfMma));
}

template <typename Left, typename Right>
HONE_DEVICE void Mma(int (&sum)[4], const U32 (&left)[4], U32 first, U32 second) {
  asm("mma.sync.aligned.m16n8%10 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sum[0]), "+r"(sum[1]), "+r"(sum[2]), "+r"(sum[3])
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(first), "r"(second),
        "C"(TypeNames<Left, Right>::kOfMma));
}

// The same with a double for each word, so 8 of K. Before Hopper it is four smaller instructions.
template <typename Left, typename Right>
HONE_DEVICE void Mma(double (&sum)[4], const double (&left)[4], double first, double second) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(sum[0]), "+d"(sum[1]), "+d"(sum[2]), "+d"(sum[3])
      : "d"(left[0]), "d"(left[1]), "d"(left[2]), "d"(left[3]), "d"(first), "d"(second));
#else
  HONE_UNROLL
  for (int i = 0; i < 4; ++i) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(sum[i % 2 * 2]), "+d"(sum[i % 2 * 2 + 1])
        : "d"(left[i]), "d"(i < 2 ? first : second));
  }
#endif
}

}  // namespace hone::device
