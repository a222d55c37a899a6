// What the bits of each element type mean, worked out plainly in double precision. References use
// this, on the host and on the device; kernels have conversions of their own.
#pragma once

#ifndef __CUDACC_RTC__
#include <math.h>
#include <string.h>
#endif

#include "kernels/problem/dtype_enum.cuh"

// For a long function with many callers. Copying it into each would cost NVRTC seconds, at every
// start of a worker.
#ifdef __CUDACC_RTC__
#define HONE_SHARED_BODY __noinline__ inline
#else
#define HONE_SHARED_BODY inline
#endif

namespace hone {

inline constexpr double kInfinity = __builtin_bit_cast(double, 0x7ff0000000000000ULL);
inline constexpr double kNotANumber = __builtin_bit_cast(double, 0x7ff8000000000000ULL);

namespace encoding {

struct SmallFloat {
  int fraction_bits;
  int bias;
  int sign_bit;
  int largest;  // The bits of the largest finite value. Next comes infinity, if there is one.
  bool has_infinity;
};

constexpr SmallFloat FormatOf(DType type) {
  if (type == DType::kBF16) return {7, 127, 0x8000, 0x7f7f, true};
  if (type == DType::kF16) return {10, 15, 0x8000, 0x7bff, true};
  if (type == DType::kE4M3 || type == DType::kMXFP8) return {3, 7, 0x80, 0x7e, false};
  if (IsFp4(type)) return {1, 1, 0x8, 0x7, false};
  return {2, 15, 0x80, 0x7b, true};
}

inline double Decode(const SmallFloat& format, int bits) {
  const int magnitude = bits & (format.sign_bit - 1);
  if (magnitude > format.largest + (format.has_infinity ? 1 : 0)) return kNotANumber;
  const int field = magnitude >> format.fraction_bits;
  const int exponent = field == 0 ? 1 : field;
  const double significand = magnitude - ((exponent - 1) << format.fraction_bits);
  const double value = magnitude > format.largest
                           ? kInfinity
                           : ldexp(significand, exponent - format.bias - format.fraction_bits);
  return (bits & format.sign_bit) != 0 ? -value : value;
}

inline int Encode(const SmallFloat& format, double value, bool saturate) {
  if (isnan(value)) return format.sign_bit - 1;
  const int sign = signbit(value) ? format.sign_bit : 0;
  const int overflow = format.largest + (saturate ? 0 : 1);
  const int exponent = ilogb(fmax(fabs(value), ldexp(1.0, 1 - format.bias)));
  if (exponent > format.bias + 1) return sign | overflow;
  // A significand that rounds up to 2 carries into the exponent.
  const int bits = ((exponent + format.bias - 1) << format.fraction_bits) +
                   static_cast<int>(rint(ldexp(fabs(value), format.fraction_bits - exponent)));
  return sign | (bits < overflow ? bits : overflow);
}

inline int Saturate(double value, double largest) {
  return isnan(value) ? 0 : static_cast<int>(rint(fmin(fmax(value, -largest - 1), largest)));
}

template <typename T>
T Read(const void* address) {
  T value;
  memcpy(&value, address, sizeof value);
  return value;
}

template <typename T, typename From>
void Write(From from, void* address) {
  const auto value = static_cast<T>(from);
  memcpy(address, &value, sizeof value);
}

}  // namespace encoding

// To this and StoreElement(), an element of two values is the s8 that has its bits.
HONE_SHARED_BODY double LoadElement(DType type, const void* address) {
  using encoding::Read;
  switch (type) {
    case DType::kF64:
      return Read<double>(address);
    case DType::kF32:
    case DType::kTF32:
      return Read<float>(address);
    case DType::kS32:
      return Read<int>(address);
    case DType::kS8:
    case DType::kS4:
    case DType::kU4:
    case DType::kMXFP4:
    case DType::kNVFP4:
      return Read<signed char>(address);
    case DType::kE8M0:
      return Read<unsigned char>(address) == 0xff ? kNotANumber
                                                  : ldexp(1.0, Read<unsigned char>(address) - 127);
    default:
      return Decode(encoding::FormatOf(type), SizeBytes(type) == 2 ? Read<unsigned short>(address)
                                                                   : Read<unsigned char>(address));
  }
}

// Rounds to nearest even. The 8-bit floats and the integers saturate, and the integers take NaN as
// 0.
HONE_SHARED_BODY void StoreElement(DType type, double value, void* address) {
  using encoding::Write;
  switch (type) {
    case DType::kF64:
      return Write<double>(value, address);
    case DType::kF32:
    case DType::kTF32:
      return Write<float>(value, address);
    case DType::kS32:
      return Write<int>(encoding::Saturate(value, 2147483647), address);
    case DType::kS8:
    case DType::kS4:
    case DType::kU4:
    case DType::kMXFP4:
    case DType::kNVFP4:
      return Write<signed char>(encoding::Saturate(value, 127), address);
    case DType::kE8M0:  // It takes the exponent alone.
      return Write<unsigned char>(
          isnan(value) ? 0xff : 127 + ilogb(fmin(fmax(fabs(value), 0x1p-127), 0x1p127)), address);
    case DType::kMXFP8:
    case DType::kE4M3:
    case DType::kE5M2:
      return Write<unsigned char>(Encode(encoding::FormatOf(type), value, true), address);
    default:
      return Write<unsigned short>(Encode(encoding::FormatOf(type), value, false), address);
  }
}

// What `value` is once it has been stored as `type`.
inline double RoundTo(DType type, double value) {
  if (type == DType::kF32) return static_cast<float>(value);
  double element = 0;
  StoreElement(type, value, &element);
  return LoadElement(type, &element);
}

}  // namespace hone
