// Moves 8x8 matrices of 16-bit elements between a warp's registers and shared memory. Lane l holds
// columns 2(l mod 4) and the next of row l/4 of each matrix, and gives the address of row l mod 8
// of matrix l/8. `transposed` makes those rows in memory the matrix's columns.
#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::device {

template <bool transposed>
HONE_DEVICE void StoreMatrices(SharedAddress row, U32 first, U32 second) {
  if constexpr (transposed) {
    asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};" ::"r"(row),
                 "r"(first), "r"(second)
                 : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};" ::"r"(row), "r"(first),
                 "r"(second)
                 : "memory");
  }
}

template <bool transposed>
HONE_DEVICE void StoreMatrices(SharedAddress row, U32 first, U32 second, U32 third, U32 fourth) {
  if constexpr (transposed) {
    asm volatile(
        "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
        "r"(first), "r"(second), "r"(third), "r"(fourth)
        : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
                 "r"(first), "r"(second), "r"(third), "r"(fourth)
                 : "memory");
  }
}

template <bool transposed>
HONE_DEVICE void LoadMatrices(SharedAddress row, U32& first, U32& second) {
  if constexpr (transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                 : "=r"(first), "=r"(second)
                 : "r"(row)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(first), "=r"(second)
                 : "r"(row)
                 : "memory");
  }
}

template <bool transposed>
HONE_DEVICE void LoadMatrices(SharedAddress row, U32& first, U32& second, U32& third, U32& fourth) {
  if constexpr (transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(first), "=r"(second), "=r"(third), "=r"(fourth)
                 : "r"(row)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(first), "=r"(second), "=r"(third), "=r"(fourth)
                 : "r"(row)
                 : "memory");
  }
}

}  // namespace hone::device
