// Bytes and pairs of 16-bit floats within one register, on a GPU or in its model.
#pragma once

#include "kernels/device/ptx/convert.cuh"

namespace hone::device {

// Each half-byte of `picks`, 0 to 7, names the byte of `high`:`low` that goes to its place.
HONE_INLINE U32 PickBytes(U32 low, U32 high, U32 picks) {
  U32 result = 0;
#ifdef __CUDA_ARCH__
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(picks));
#else
  for (int i = 0; i < 4; ++i)
    result |= ((U64{high} << 32 | low) >> 8 * (picks >> 4 * i & 7) & 0xff) << 8 * i;
#endif
  return result;
}

// (bits & mask) ^ flips. Given two constants, the compiler would take two instructions.
HONE_INLINE U32 MaskAndFlip(U32 bits, U32 mask, U32 flips) {
#ifdef __CUDA_ARCH__
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(bits) : "r"(mask), "r"(flips));
  return bits;
#else
  return (bits & mask) ^ flips;
#endif
}

// a * b + c in each half, for T of F16 or BF16.
template <typename T>
HONE_INLINE U32 MultiplyAddPairs(U32 a, U32 b, U32 c) {
#ifdef __CUDA_ARCH__
  if constexpr (kSame<T, BF16>) {
    asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  } else {
    asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  }
  return c;
#else
  const auto half = [=](int shift) {
    const auto of = [shift](U32 pair) { return Widen(T{static_cast<U16>(pair >> shift)}); };
    return of(a) * of(b) + of(c);
  };
  return NarrowPair<T>(half(0), half(16));
#endif
}

// Adding -0 changes no product, not even a zero's sign.
template <typename T>
HONE_INLINE U32 MultiplyPairs(U32 a, U32 b) {
  return MultiplyAddPairs<T>(a, b, 0x80008000);
}

// Two e4m3 values, from the low half, as f16.
HONE_INLINE U32 WidenE4M3Pair(U32 bits) {
#if __CUDA_ARCH__ >= 890
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(bits) : "h"(static_cast<U16>(bits)));
  return bits;
#else
  // The same bits in an f16 are worth 2^-8 as much. Adding 1 to a NaN's magnitude carries.
  const U32 spread = PickBytes(bits, 0, 0x1404);
  const U32 magnitudes = spread & 0x7f007f00;
  const U32 nans = ((magnitudes + 0x01000100) & 0x80008000) >> 1;
  return MultiplyPairs<F16>(magnitudes >> 1 | (spread & 0x80008000) | nans, 0x5c005c00);
#endif
}

}  // namespace hone::device
