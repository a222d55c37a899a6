// The functions of the epilogue language. docs/epilogues.md states the error of each.
#pragma once

#include "kernels/device/ptx/math.cuh"
#include "kernels/epilogue/port.cuh"

namespace hone::device {

template <epilogue::Precision precision>
struct Elementary;

template <>
struct Elementary<epilogue::Precision::kDouble> {
  using Real = double;

  HONE_INLINE static Real Abs(Real x) { return HONE_LIBM(fabs)(x); }
  HONE_INLINE static Real Reciprocal(Real x) { return 1 / x; }
  HONE_INLINE static Real Divide(Real a, Real b) { return a / b; }
  HONE_INLINE static Real Sqrt(Real x) { return HONE_LIBM(sqrt)(x); }
  HONE_INLINE static Real Rsqrt(Real x) { return 1 / Sqrt(x); }
  HONE_INLINE static Real Exp(Real x) { return HONE_LIBM(exp)(x); }
  HONE_INLINE static Real Log(Real x) { return HONE_LIBM(log)(x); }
  HONE_INLINE static Real Tanh(Real x) { return HONE_LIBM(tanh)(x); }
  HONE_INLINE static Real Erf(Real x) { return HONE_LIBM(erf)(x); }
  HONE_INLINE static Real NormalCdf(Real x) { return HONE_LIBM(erfc)(x * -0.7071067811865476) / 2; }
};

template <>
struct Elementary<epilogue::Precision::kSingle> {
  using Real = float;

  HONE_INLINE static Real Abs(Real x) { return HONE_LIBM(fabsf)(x); }
  HONE_INLINE static Real Reciprocal(Real x) { return FastReciprocal(x); }
  HONE_INLINE static Real Divide(Real a, Real b) { return a / b; }
  HONE_INLINE static Real Sqrt(Real x) { return HONE_LIBM(sqrtf)(x); }
  HONE_INLINE static Real Rsqrt(Real x) { return FastRsqrt(x); }
  HONE_INLINE static Real Exp(Real x) { return FastExp2(x * 1.44269504F); }
  HONE_INLINE static Real Log(Real x) { return FastLog2(x) * 0.693147181F; }

  // The polynomials here and below are minimax fits.
  HONE_INLINE static Real Tanh(Real x) {
    const Real s = x * x;
    const Real near_zero =
        x + x * s * (-0.333331484F + s * (0.133259866F + s * (-0.053052897F + s * 0.0172568622F)));
    const Real far = 1 - 2 * Reciprocal(1 + Exp(2 * x));
    return s < 0.25F ? near_zero : far;
  }

  // The tail beyond |x| is exp(-x^2 / 2) times a smooth function of t.
  HONE_INLINE static Real NormalCdf(Real x) {
    const Real t = Reciprocal(1 + 0.3F * Abs(x));
    const Real high = -0.0553925252F + t * (0.208205245F + t * (-0.158275258F + t * 0.0359315692F));
    const Real smooth =
        t *
        (0.119626392F + t * (0.12079832F + t * (0.0996377247F + t * (0.129468467F + t * high))));
    const Real tail = smooth * FastExp2(x * x * -0.72134752F);
    return x < 0 ? tail : 1 - tail;
  }

  // Near zero, where the tail would cancel, it is the Taylor series.
  HONE_INLINE static Real Erf(Real x) {
    const Real s = x * x;
    const Real high = -0.0268661706F + s * (0.00522397763F + s * -0.000854832702F);
    const Real near_zero = x * (1.12837917F + s * (-0.376126389F + s * (0.112837917F + s * high)));
    const Real far = 1 - 2 * NormalCdf(Abs(x) * -1.41421356F);
    return s < 0.25F ? near_zero : x < 0 ? -far : far;
  }
};

template <>
struct Elementary<epilogue::Precision::kCoarse> : Elementary<epilogue::Precision::kSingle> {
  HONE_INLINE static Real Divide(Real a, Real b) { return FastDivide(a, b); }
  HONE_INLINE static Real Sqrt(Real x) { return FastSqrt(x); }
  HONE_INLINE static Real Tanh(Real x) { return FastTanh(x); }
};

// An SM does 16 special functions a clock, against 128 multiply-adds. So a coarse GELU takes one:
// GeluTanh in 6 instructions, and Gelu in 8.
template <epilogue::Precision precision>
struct Operators : Elementary<precision> {
  using Base = Elementary<precision>;
  using Real = typename Base::Real;

  HONE_INLINE static Real Max(Real a, Real b) { return Maximum(a, b); }
  HONE_INLINE static Real Min(Real a, Real b) { return Minimum(a, b); }
  HONE_INLINE static Real Clamp(Real x, Real low, Real high) { return Min(Max(x, low), high); }
  HONE_INLINE static Real Relu(Real x) { return Max(x, 0); }

  // Never by way of the coarse tanh: small probabilities must keep their digits.
  HONE_INLINE static Real Sigmoid(Real x) { return Base::Reciprocal(1 + Base::Exp(-x)); }

  HONE_INLINE static Real Silu(Real x) { return x * Sigmoid(x); }
  HONE_INLINE static Real GeluTanh(Real x) { return Gate(x, x * (kLinear + kCubic * (x * x))); }

  HONE_INLINE static Real Gelu(Real x) {
    if constexpr (kCoarse) {
      // The fit turns back beyond 7, where tanh has long been 1.
      const Real s = Min(x * x, 49);
      return Gate(x, x * (0.797717591F + s * (0.0367987286F + s * -0.000315948675F)));
    } else {
      return x * Base::NormalCdf(x);
    }
  }

  HONE_INLINE static Real DRelu(Real x) { return x > 0 ? 1 : 0; }
  HONE_INLINE static Real DSigmoid(Real x) { return LogisticAt(x).slope; }
  HONE_INLINE static Real DTanh(Real x) { return 4 * DSigmoid(2 * x); }

  HONE_INLINE static Real DSilu(Real x) {
    const Logistic gate = LogisticAt(x);
    return gate.value + x * gate.slope;
  }

  HONE_INLINE static Real DGelu(Real x) {
    constexpr auto kPeakDensity = static_cast<Real>(0.3989422804014327);
    return Base::NormalCdf(x) + x * kPeakDensity * Base::Exp(x * x * Real{-0.5});
  }

  HONE_INLINE static Real DGeluTanh(Real x) {
    const Real s = Min(x * x, 1024);  // Past this the slope is 0, which must not meet infinity.
    const Logistic gate = LogisticAt(x * (2 * kLinear + 2 * kCubic * s));
    return gate.value + gate.slope * x * (2 * kLinear + 6 * kCubic * s);
  }

 private:
  static constexpr bool kCoarse = precision == epilogue::Precision::kCoarse;
  // gelu_tanh's inner polynomial: sqrt(2 / pi) * (x + 0.044715 x^3).
  static constexpr auto kLinear = static_cast<Real>(0.7978845608028654);
  static constexpr auto kCubic = static_cast<Real>(0.035677408136300125);

  // x * (1 + tanh(u)) / 2
  HONE_INLINE static Real Gate(Real x, Real u) {
    if constexpr (kCoarse) {
      const Real half = x * 0.5F;
      return half + half * Base::Tanh(u);
    } else {
      return x * Sigmoid(2 * u);
    }
  }

  struct Logistic {
    Real value;
    Real slope;
  };

  // Works on the side where nothing overflows or cancels.
  HONE_INLINE static Logistic LogisticAt(Real x) {
    const Real decay = Base::Exp(-Base::Abs(x));
    const Real upper = Base::Reciprocal(1 + decay);
    const Real lower = decay * upper;
    return {x < 0 ? lower : upper, lower * upper};
  }
};

}  // namespace hone::device
