#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::gpu_model {

device::U16 NarrowToBf16(float value);
device::U16 NarrowToF16(float value);

}  // namespace hone::gpu_model

namespace hone::device {

inline float Widen(BF16 value) { return __builtin_bit_cast(float, U32{value.bits} << 16); }
float Widen(F16 value);

template <typename T>
U32 NarrowPair(float low, float high) {
  const auto narrow = kSame<T, BF16> ? gpu_model::NarrowToBf16 : gpu_model::NarrowToF16;
  return U32{narrow(high)} << 16 | narrow(low);
}

}  // namespace hone::device
