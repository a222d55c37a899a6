// Conversions between f32 and the 16-bit floats. Narrowing rounds to nearest even.
#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::device {

HONE_DEVICE float Widen(BF16 value) { return __uint_as_float(U32{value.bits} << 16); }

HONE_DEVICE float Widen(F16 value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

// Two values of T, F16 or BF16, in one register.
template <typename T>
HONE_DEVICE U32 NarrowPair(float low, float high) {
  U32 pair;
  if constexpr (kSame<T, BF16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

}  // namespace hone::device
