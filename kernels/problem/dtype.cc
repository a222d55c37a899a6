#include "kernels/problem/dtype.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

struct Traits {
  absl::string_view source_name;
  std::array<absl::string_view, 4> spellings;  // The canonical one first.
};

// In the order of DType.
constexpr std::array<Traits, 8> kTraits = {{
    {"BF16", {"bf16", "bfloat16", "bfloat", "bfp16"}},
    {"F16", {"f16", "fp16", "float16", "half"}},
    {"float", {"f32", "fp32", "float32", "float"}},
    {"double", {"f64", "fp64", "float64", "double"}},
    {"E4M3", {"e4m3", "fp8", "fp8_e4m3", "float8_e4m3fn"}},
    {"E5M2", {"e5m2", "bf8", "fp8_e5m2", "float8_e5m2"}},
    {"I8", {"s8", "i8", "int8", "int8_t"}},
    {"int", {"s32", "i32", "int32", "int32_t"}},
}};

const Traits& TraitsOf(DType type) { return kTraits[static_cast<size_t>(type)]; }

}  // namespace

absl::StatusOr<DType> ParseDType(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  const absl::string_view spelling = absl::StripPrefix(lower, "torch.");
  for (size_t i = 0; i < kTraits.size(); ++i) {
    if (std::ranges::count(kTraits[i].spellings, spelling) > 0) return static_cast<DType>(i);
  }
  return InvalidArgument("unknown type ", Quoted(text),
                         "; use bf16, f16, f32 or f64, or for an output e4m3, e5m2, s8 or s32");
}

absl::string_view Name(DType type) { return TraitsOf(type).spellings[0]; }

absl::string_view SourceName(DType type) { return TraitsOf(type).source_name; }

bool CanMultiply(DType type) { return type <= DType::kF64; }

DType AccumulatorType(DType type) { return type == DType::kF64 ? DType::kF64 : DType::kF32; }

}  // namespace hone
