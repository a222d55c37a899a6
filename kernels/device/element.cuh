// Conversions between an element type and the type that it is summed in, on a GPU or a CPU.
#pragma once

#include "kernels/device/ptx/convert.cuh"

namespace hone::device {

HONE_INLINE float Widen(float value) { return value; }
HONE_INLINE double Widen(double value) { return value; }
HONE_INLINE int Widen(I8 value) { return value; }
HONE_INLINE int Widen(int value) { return value; }
HONE_INLINE float Widen(TF32 value) { return BitCast<float>(RoundToTf32(value.bits)); }

// An f32 has the least power of two as a subnormal, and would take the NaN for infinity.
HONE_INLINE float Widen(E8M0 value) {
  return BitCast<float>(U32{value.bits} << 23 |
                        (value.bits == 0 || value.bits == 0xff ? 1U << 22 : 0));
}

// One of an element's values. That of a u4 is its code less 8, as is its zero point's.
template <typename T>
HONE_INLINE auto WidenValue(T element, int index) {
  if constexpr (kSame<T, S4>) {
    return ((element.bits >> 4 * index & 15) ^ 8) - 8;
  } else if constexpr (kSame<T, U4>) {
    return (element.bits >> 4 * index & 15) - 8;
  } else if constexpr (kSame<T, E2M1>) {
    // In the top bits of an f16's sign, and astride its point, it is worth 2^-14 as much.
    const U32 code = element.bits >> 4 * index;
    return Widen(F16{static_cast<U16>((code & 8) << 12 | (code & 7) << 9)}) * 0x1p14F;
  } else {
    return Widen(element);
  }
}

// An f32 that a narrower float rounds as it would `value`: an inexact one gets an odd last bit, so
// that it cannot pass for a tie.
HONE_INLINE float RoundToOdd(double value) {
  const auto nearest = static_cast<float>(value);
  const bool above = value < 0 ? nearest < value : nearest > value;
  return BitCast<float>((BitCast<U32>(nearest) - above) | (nearest != value));
}

HONE_INLINE float RoundToOdd(float value) { return value; }

// Rounds to nearest even. The 8-bit floats and the integers saturate.
template <typename T, typename Sum>
HONE_INLINE T Narrow(Sum value) {
  if constexpr (kSame<T, float> || kSame<T, double>) {
    return static_cast<T>(value);
  } else if constexpr (kSame<T, I8> || kSame<T, int>) {
    return NarrowToInteger<T>(value);
  } else {
    return T{static_cast<decltype(T::bits)>(NarrowPair<T>(RoundToOdd(value), 0.0F))};
  }
}

// What `value` is once it has been stored as T.
template <typename T, typename Sum>
HONE_INLINE Sum Round(Sum value) {
  if constexpr (kSame<T, BF16>) {
    // The high half of a pair is already in place as an f32.
    return BitCast<float>(NarrowPair<T>(0.0F, RoundToOdd(value)));
  } else {
    return static_cast<Sum>(Widen(Narrow<T>(value)));
  }
}

// Two neighbours, by one instruction where there is one.
template <typename T>
HONE_INLINE Vector<T, 2> NarrowTwo(float first, float second) {
  if constexpr (sizeof(T) <= 2 && !kSame<T, I8>) {
    return BitCast<Vector<T, 2>>(
        static_cast<Unsigned<2 * sizeof(T)>>(NarrowPair<T>(first, second)));
  } else {
    return {{Narrow<T>(first), Narrow<T>(second)}};
  }
}

}  // namespace hone::device
