// The element types, for host and device code.
#pragma once

namespace hone {

enum class DType : unsigned char {
  kBF16,
  kF16,
  kF32,
  kF64,
  kE4M3,
  kE5M2,
  kS8,
  kS32,
  kTF32,
  kS4,
  kU4,     // A code less its zero point, which is 8 unless the problem has its own.
  kMXFP8,  // The values of these three are e4m3, e2m1 and e2m1, and have scales beside them.
  kMXFP4,
  kNVFP4,
  kE8M0,  // A power of two: the scale of the first two.
};

constexpr bool IsBlockScaled(DType type) { return type >= DType::kMXFP8 && type <= DType::kNVFP4; }
constexpr bool IsInt4(DType type) { return type == DType::kS4 || type == DType::kU4; }
constexpr bool IsFp4(DType type) { return type == DType::kMXFP4 || type == DType::kNVFP4; }

// An element is what has an address. That of a 4-bit type is a byte: two values, the first in its
// low half.
constexpr int ValuesInElement(DType type) { return IsInt4(type) || IsFp4(type) ? 2 : 1; }

constexpr int SizeBytes(DType type) {
  if (type <= DType::kF16) return 2;
  if (type == DType::kF64) return 8;
  return type == DType::kF32 || type == DType::kS32 || type == DType::kTF32 ? 4 : 1;
}

constexpr int ValueBits(DType type) { return 8 * SizeBytes(type) / ValuesInElement(type); }

}  // namespace hone
