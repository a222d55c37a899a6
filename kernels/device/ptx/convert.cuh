// Conversions between f32 and the narrower types, on a GPU or a CPU. Narrowing rounds to nearest
// even; the 8-bit floats and the integers saturate.
#pragma once

#include "kernels/device/small_floats.cuh"
#include "kernels/device/types.cuh"

namespace hone::device {

HONE_INLINE float Widen(BF16 value) { return BitCast<float>(U32{value.bits} << 16); }

HONE_INLINE float Widen(F16 value) {
#ifdef __CUDA_ARCH__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
#else
  return SmallFloat<F16>::Decode(value.bits);
#endif
}

HONE_INLINE float Widen(E5M2 value) { return Widen(F16{static_cast<U16>(value.bits << 8)}); }

HONE_INLINE float Widen(E4M3 value) {
#if __CUDA_ARCH__ >= 890
  U32 halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(U16{value.bits}));
  return Widen(F16{static_cast<U16>(halves)});
#else
  return SmallFloat<E4M3>::Decode(value.bits);
#endif
}

// To nearest, with ties away from zero.
HONE_INLINE U32 RoundToTf32(U32 bits) {
#ifdef __CUDA_ARCH__
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(BitCast<float>(bits)));
  return bits >> 13 << 13;
#else
  return (bits << 1 > 0xff000000U ? 0x7fffffffU : bits + 0x1000) >> 13 << 13;
#endif
}

// Two values of a 16- or 8-bit float T, side by side from the low end of one register.
template <typename T>
HONE_INLINE U32 NarrowPair(float low, float high) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 2) {
    U32 pair;
    if constexpr (kSame<T, BF16>) {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    }
    return pair;
  } else if constexpr (__CUDA_ARCH__ >= 890) {
    U16 pair;
    if constexpr (kSame<T, E4M3>) {
      asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    }
    return pair;
  } else
#endif
  {
    return SmallFloat<T>::Encode(low) | SmallFloat<T>::Encode(high) << SmallFloat<T>::kBits;
  }
}

// T is I8 or int. NaN gives 0.
template <typename T, typename Real>
HONE_INLINE T NarrowToInteger(Real value) {
#ifdef __CUDA_ARCH__
  if constexpr (kSame<Real, float>) {
    int whole;
    if constexpr (kSame<T, I8>) {
      asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(whole) : "f"(value));
    } else {
      asm("cvt.rni.s32.f32 %0, %1;" : "=r"(whole) : "f"(value));
    }
    return static_cast<T>(whole);
  }
#endif
  constexpr double kLargest = kSame<T, I8> ? 127 : 2147483647;
  constexpr double kAnchor = 0x1.8p52;       // Its last place is worth 1.
  double held = value == value ? value : 0;  // NOLINT(misc-redundant-expression): not for a NaN.
  held = held < kLargest ? held : kLargest;
  held = held > -kLargest - 1 ? held : -kLargest - 1;
  return static_cast<T>((held + kAnchor) - kAnchor);
}

}  // namespace hone::device
