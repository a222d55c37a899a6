#include "kernels/device/quantise.cuh"

#include <gtest/gtest.h>

#include <cmath>

namespace hone::device {
namespace {

// Those of bf16 are among f16's, and an exponent changes no rounding.
TEST(Divisor, GivesIeeesQuotientForEveryPairOfSignificands) {
  for (int greatest = 1024; greatest < 2048; ++greatest) {
    const float scale = ScaleFor(static_cast<float>(greatest));
    const Divisor<ScaledBy::kBlock> divisor(scale);
    for (int significand = 1024; significand < 2048; ++significand) {
      const auto value = static_cast<float>(significand);
      ASSERT_EQ(divisor.Into(value), value / scale) << value << " beside " << greatest;
    }
  }
}

TEST(Divisor, GivesIeeesE4m3AtTheEndsOfTheRange) {
  for (const float greatest : {1e-10F, 65504.0F, 0x1.fep127F}) {
    const float scale = ScaleFor(greatest);
    const Divisor<ScaledBy::kRow> divisor(scale);
    for (int bits = 0; bits <= 0xffff; ++bits) {
      const float value = Widen(BF16{static_cast<U16>(bits)});
      if (std::isnan(value) || std::abs(value) > greatest) continue;
      ASSERT_EQ(Round<E4M3>(divisor.Into(value)), Round<E4M3>(value / scale))
          << value << " beside " << greatest;
    }
  }
}

}  // namespace
}  // namespace hone::device
