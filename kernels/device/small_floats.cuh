// Conversions between f32 and the 16- and 8-bit floats, for processors that have no instruction
// for them. They select instead of branching, so that loops over them vectorise.
#pragma once

#include "kernels/device/types.cuh"

namespace hone::device {

template <typename T>
struct SmallFloat {
  static constexpr int kBits = 8 * sizeof(T);
  static constexpr int kFractionBits = kSame<T, BF16>   ? 7
                                       : kSame<T, F16>  ? 10
                                       : kSame<T, E4M3> ? 3
                                                        : 2;
  static constexpr U32 kBias = (1U << (kBits - kFractionBits - 2)) - 1;
  static constexpr int kDroppedBits = 23 - kFractionBits;
  static constexpr U32 kNaN = (1U << (kBits - 1)) - 1;
  // E4M3 spends its top exponent on numbers, and has no infinity.
  static constexpr U32 kLargest =
      (kSame<T, E4M3> ? kNaN : kNaN >> kFractionBits << kFractionBits) - 1;
  static constexpr U32 kRebias = (127 - kBias) << 23;
  // The f32 whose last place is worth T's least subnormal. Adding it rounds to a whole number of
  // those.
  static constexpr U32 kSubnormalAnchor = kRebias + ((kDroppedBits + 1) << 23);

  HONE_INLINE static float Decode(U32 bits) {
    const U32 magnitude = bits & kNaN;
    const U32 shifted = magnitude << kDroppedBits;
    const float subnormal =
        BitCast<float>(kSubnormalAnchor + magnitude) - BitCast<float>(kSubnormalAnchor);
    U32 wide = magnitude < (1U << kFractionBits) ? BitCast<U32>(subnormal) : shifted + kRebias;
    wide = magnitude > kLargest ? shifted | 0x7f800000U : wide;
    return BitCast<float>(wide | (bits >> (kBits - 1) << 31));
  }

  // Rounds to nearest even. Overflow gives a 16-bit float infinity, and an 8-bit one its largest.
  HONE_INLINE static U32 Encode(float value) {
    constexpr U32 kOverflow = kLargest + (kBits == 16 ? 1 : 0);
    const U32 magnitude = BitCast<U32>(value) & 0x7fffffffU;
    const U32 half = (1U << (kDroppedBits - 1)) - 1 + ((magnitude >> kDroppedBits) & 1);
    U32 bits = (magnitude - kRebias + half) >> kDroppedBits;
    if constexpr (kRebias != 0) {
      const float anchored = BitCast<float>(magnitude) + BitCast<float>(kSubnormalAnchor);
      bits = magnitude < kRebias + (1U << 23) ? BitCast<U32>(anchored) - kSubnormalAnchor : bits;
      bits = bits < kOverflow ? bits : kOverflow;
    }
    return magnitude > 0x7f800000U ? kNaN : bits | (BitCast<U32>(value) >> 31 << (kBits - 1));
  }
};

}  // namespace hone::device
