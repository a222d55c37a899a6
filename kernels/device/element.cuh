// Conversions between an element type and the type that it is summed in.
#pragma once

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

}  // namespace hone::device
