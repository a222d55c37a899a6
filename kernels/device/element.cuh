// Conversions between an element type and the type that it is summed in.
#pragma once

#include "kernels/device/prelude.cuh"
#include "kernels/device/ptx/convert.cuh"

namespace hone::device {

HONE_DEVICE float Widen(float value) { return value; }
HONE_DEVICE double Widen(double value) { return value; }

// Rounds to nearest even.
template <typename T, typename Sum>
HONE_DEVICE T Narrow(Sum value) {
  if constexpr (kSame<T, F16> || kSame<T, BF16>) {
    return T{static_cast<U16>(NarrowPair<T>(value, 0.0F))};
  } else {
    return static_cast<T>(value);
  }
}

// Two neighbours, by one instruction where there is one.
template <typename T>
HONE_DEVICE Vector<T, 2> NarrowTwo(float first, float second) {
  if constexpr (kSame<T, F16> || kSame<T, BF16>) {
    const U32 pair = NarrowPair<T>(first, second);
    return {{T{static_cast<U16>(pair)}, T{static_cast<U16>(pair >> 16)}}};
  } else {
    return {{Narrow<T>(first), Narrow<T>(second)}};
  }
}

}  // namespace hone::device
