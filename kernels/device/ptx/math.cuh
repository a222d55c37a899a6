// One-instruction f32 functions, and forms of them for a CPU that stay within the same error. The
// common CPU forms select instead of branching, so that loops over them vectorise.
#pragma once

#include "kernels/device/types.cuh"

namespace hone::device {

#ifdef __CUDA_ARCH__

#define HONE_UNARY_INSTRUCTION(Name, instruction)        \
  HONE_INLINE float Name(float x) {                      \
    float result;                                        \
    asm(instruction " %0, %1;" : "=f"(result) : "f"(x)); \
    return result;                                       \
  }

#define HONE_BINARY_INSTRUCTION(Name, instruction)                   \
  HONE_INLINE float Name(float a, float b) {                         \
    float result;                                                    \
    asm(instruction " %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b)); \
    return result;                                                   \
  }

// `ftz` takes subnormals as zero, which saves the scaling around the special-function unit.
HONE_UNARY_INSTRUCTION(FastExp2, "ex2.approx.ftz.f32")        // Within 2 ulp.
HONE_UNARY_INSTRUCTION(FastReciprocal, "rcp.approx.ftz.f32")  // 1 ulp.
HONE_UNARY_INSTRUCTION(FastLog2, "lg2.approx.f32")            // 2^-22; absolute from 0.5 to 2.
HONE_UNARY_INSTRUCTION(FastTanh, "tanh.approx.f32")           // 2^-11, relative.
HONE_UNARY_INSTRUCTION(FastSqrt, "sqrt.approx.f32")           // 2^-23.
HONE_UNARY_INSTRUCTION(FastRsqrt, "rsqrt.approx.f32")         // 2^-22.9.
HONE_BINARY_INSTRUCTION(FastDivide, "div.full.f32")           // 2 ulp.
HONE_BINARY_INSTRUCTION(Maximum, "max.NaN.f32")               // NaN if either is.
HONE_BINARY_INSTRUCTION(Minimum, "min.NaN.f32")

#undef HONE_UNARY_INSTRUCTION
#undef HONE_BINARY_INSTRUCTION

// The C library's function of this name, which NVRTC has built in.
#define HONE_LIBM(name) ::name

#else

#define HONE_LIBM(name) __builtin_##name

HONE_INLINE float FastExp2(float x) {
  constexpr float kAnchor = 0x1.8p23F;  // Its last place is worth 1.
  float held = x < -127.0F ? -127.0F : x;
  held = held > 128.0F ? 128.0F : held;
  const float anchored = held + kAnchor;
  const float f = held - (anchored - kAnchor);
  const float high = 0.00961843735F + f * (0.0013398879F + f * 0.000153533747F);
  const float power = 1 + f * (0.693147203F + f * (0.240226479F + f * (0.0555033246F + f * high)));
  // The whole part may be 128, which no one factor can hold.
  const int whole = BitCast<int>(anchored) - BitCast<int>(kAnchor);
  const auto two_to = [](int exponent) {
    return BitCast<float>(static_cast<U32>(exponent + 127) << 23);
  };
  return power * two_to(whole >> 1) * (x < -126.0F ? 0.0F : two_to(whole - (whole >> 1)));
}

HONE_INLINE float FastTanh(float x) {
  const float size = __builtin_fabsf(x);
  const float decay = FastExp2(-2.88539008F * size);
  const float ratio = __builtin_copysignf((1 - decay) / (1 + decay), x);
  return size < 0x1p-7F ? x : ratio;
}

HONE_INLINE float FastReciprocal(float x) { return 1 / x; }
HONE_INLINE float FastLog2(float x) { return __builtin_log2f(x); }
HONE_INLINE float FastSqrt(float x) { return __builtin_sqrtf(x); }
HONE_INLINE float FastRsqrt(float x) { return 1 / __builtin_sqrtf(x); }
HONE_INLINE float FastDivide(float a, float b) { return a / b; }

#endif

template <typename Real>
HONE_INLINE Real Maximum(Real a, Real b) {
  return ((a > b) | (a != a)) ? a : b;  // NOLINT(misc-redundant-expression): true of a NaN.
}

template <typename Real>
HONE_INLINE Real Minimum(Real a, Real b) {
  return ((a < b) | (a != a)) ? a : b;  // NOLINT(misc-redundant-expression): true of a NaN.
}

}  // namespace hone::device
