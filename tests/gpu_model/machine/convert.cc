#include "kernels/device/ptx/convert.cuh"

#include <bit>
#include <cmath>

namespace hone::gpu_model {

using device::U16;
using device::U32;

// cvt drops a NaN's sign and payload.
constexpr U16 kCanonicalNan = 0x7FFF;

U16 NarrowToBf16(float value) {
  if (std::isnan(value)) return kCanonicalNan;
  const auto bits = std::bit_cast<U32>(value);
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

U16 NarrowToF16(float value) {
  if (std::isnan(value)) return kCanonicalNan;
  const U32 sign = std::signbit(value) ? 0x8000 : 0;
  const float magnitude = std::fabs(value);
  if (magnitude >= 65520) return sign | 0x7C00;
  const int exponent = magnitude < 0x1p-14F ? -14 : std::ilogb(magnitude);
  // The leading bit of a normal significand, and any carry from rounding, add to the exponent.
  const auto significand = static_cast<U32>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  return sign | (((exponent + 14) << 10) + significand);
}

}  // namespace hone::gpu_model

namespace hone::device {

float Widen(F16 value) {
  const U32 sign = U32{value.bits} >> 15 << 31;
  const U32 magnitude = value.bits & 0x7FFF;
  if (magnitude > 0x7C00) return std::bit_cast<float>(0x7FFFFFFF);
  if (magnitude == 0x7C00) return std::bit_cast<float>(sign | 0x7F800000);
  // In f32's fields the exponent is short by the difference of the biases.
  return std::bit_cast<float>(sign | magnitude << 13) * 0x1p112F;
}

}  // namespace hone::device
