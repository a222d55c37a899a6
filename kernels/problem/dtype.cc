#include "kernels/problem/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

struct Traits {
  absl::string_view source_name;
  int bytes;
  int fraction_bits;
  std::array<absl::string_view, 4> spellings;  // The canonical one first.
};

// In the order of DType.
constexpr std::array<Traits, 4> kTraits = {{
    {"BF16", 2, 7, {"bf16", "bfloat16", "bfloat", "bfp16"}},
    {"F16", 2, 10, {"f16", "fp16", "float16", "half"}},
    {"float", 4, 23, {"f32", "fp32", "float32", "float"}},
    {"double", 8, 52, {"f64", "fp64", "float64", "double"}},
}};

const Traits& TraitsOf(DType type) { return kTraits[static_cast<size_t>(type)]; }

int ExponentBias(int fraction_bits) { return (1 << (14 - fraction_bits)) - 1; }
int InfinityBits(int fraction_bits) { return 0x7fff >> fraction_bits << fraction_bits; }

double Widen(uint16_t bits, int fraction_bits) {
  const int magnitude = bits & 0x7fff;
  if (magnitude > InfinityBits(fraction_bits)) return std::numeric_limits<double>::quiet_NaN();
  const int exponent = std::max(magnitude >> fraction_bits, 1);
  const double value = magnitude == InfinityBits(fraction_bits)
                           ? std::numeric_limits<double>::infinity()
                           : std::ldexp(magnitude - ((exponent - 1) << fraction_bits),
                                        exponent - ExponentBias(fraction_bits) - fraction_bits);
  return (bits & 0x8000) != 0 ? -value : value;
}

uint16_t Narrow(double value, int fraction_bits) {
  if (std::isnan(value)) return 0x7fff;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  const int bias = ExponentBias(fraction_bits);
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  if (exponent > bias) return sign | InfinityBits(fraction_bits);
  // A significand that rounds up to 2 carries into the exponent, up to infinity.
  const auto significand =
      static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
  return sign | (((exponent + bias - 1) << fraction_bits) + significand);
}

template <typename T>
T Read(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <typename T>
void Write(T value, void* address) {
  std::memcpy(address, &value, sizeof value);
}

}  // namespace

absl::StatusOr<DType> ParseDType(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  const absl::string_view spelling = absl::StripPrefix(lower, "torch.");
  for (size_t i = 0; i < kTraits.size(); ++i) {
    if (std::ranges::count(kTraits[i].spellings, spelling) > 0) return static_cast<DType>(i);
  }
  return InvalidArgument("unknown type ", Quoted(text), "; use bf16, f16, f32 or f64");
}

absl::string_view Name(DType type) { return TraitsOf(type).spellings[0]; }

absl::string_view SourceName(DType type) { return TraitsOf(type).source_name; }

int SizeBytes(DType type) { return TraitsOf(type).bytes; }

DType AccumulatorType(DType type) { return type == DType::kF64 ? DType::kF64 : DType::kF32; }

double LoadElement(DType type, const void* address) {
  if (type == DType::kF64) return Read<double>(address);
  if (type == DType::kF32) return Read<float>(address);
  return Widen(Read<uint16_t>(address), TraitsOf(type).fraction_bits);
}

void StoreElement(DType type, double value, void* address) {
  if (type == DType::kF64) {
    Write(value, address);
  } else if (type == DType::kF32) {
    Write(static_cast<float>(value), address);
  } else {
    Write(Narrow(value, TraitsOf(type).fraction_bits), address);
  }
}

}  // namespace hone
