// What quantising A to e4m3 means, for GPU and CPU kernels.
#pragma once

#include "kernels/device/element.cuh"
#include "kernels/device/ptx/math.cuh"

namespace hone::device {

// The values that share a scale.
enum class ScaledBy : unsigned char { kTensor, kRow, kBlock };

inline constexpr int kQuantisedBlock = 128;

template <typename T>
struct QuantiseParams {
  GlobalTensor<const T> from;
  E4M3* to;  // Batches follow each other.
  I64 to_leading;
  GlobalTensor<float> scales;  // With a column for each block of K.
  const int* sources;          // If not null, the row of `from` for each row.
  const int* used_rows;        // If not null, the rows from this one on are passed over.
  int k;
  int rows;
  int batches;
};

// The division is IEEE's, as is that of each value by its scale.
HONE_INLINE float ScaleFor(float greatest_magnitude) {
  return Maximum(greatest_magnitude, 1e-10F) / 448;
}

// Divides many 16-bit values by one scale. One Newton step from the reciprocal gives IEEE's
// quotient in a quarter of the instructions, for each that e4m3 can tell from zero. A caller's
// scale for a tensor could make that overflow.
template <ScaledBy by>
class Divisor {
 public:
  HONE_INLINE explicit Divisor(float scale) : scale_(scale), reciprocal_(1 / scale) {}

  HONE_INLINE float Into(float value) const {
    if constexpr (by == ScaledBy::kTensor) return value / scale_;
    const float near = value * reciprocal_;
    return HONE_LIBM(fmaf)(HONE_LIBM(fmaf)(-near, scale_, value), reciprocal_, near);
  }

 private:
  float scale_;
  float reciprocal_;
};

}  // namespace hone::device
