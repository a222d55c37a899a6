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
constexpr std::array<Traits, 15> kTraits = {{
    {"BF16", {"bf16", "bfloat16", "bfloat", "bfp16"}},
    {"F16", {"f16", "fp16", "float16", "half"}},
    {"float", {"f32", "fp32", "float32", "float"}},
    {"double", {"f64", "fp64", "float64", "double"}},
    {"E4M3", {"e4m3", "fp8", "fp8_e4m3", "float8_e4m3fn"}},
    {"E5M2", {"e5m2", "bf8", "fp8_e5m2", "float8_e5m2"}},
    {"I8", {"s8", "i8", "int8", "int8_t"}},
    {"int", {"s32", "i32", "int32", "int32_t"}},
    {"TF32", {"tf32", "tfloat32", "tensorfloat32", "tf32_t"}},
    {"S4", {"s4", "i4", "int4", "int4_t"}},
    {"U4", {"u4", "ui4", "uint4", "uint4_t"}},
    {"E4M3", {"mxfp8", "mxfp8_e4m3", "mx_fp8", "mxf8"}},
    {"E2M1", {"mxfp4", "mxfp4_e2m1", "mx_fp4", "mxf4"}},
    {"E2M1", {"nvfp4", "nvfp4_e2m1", "nv_fp4", "nvf4"}},
    {"E8M0", {"e8m0", "ue8m0", "fp8_e8m0", "float8_e8m0fnu"}},
}};

const Traits& TraitsOf(DType type) { return kTraits[static_cast<size_t>(type)]; }

}  // namespace

absl::StatusOr<DType> ParseDType(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  const absl::string_view spelling = absl::StripPrefix(lower, "torch.");
  for (size_t i = 0; i < kTraits.size(); ++i) {
    if (std::ranges::count(kTraits[i].spellings, spelling) > 0) return static_cast<DType>(i);
  }
  return InvalidArgument(
      "unknown type ", Quoted(text),
      "; use bf16, f16, f32, f64, tf32, e4m3, e5m2, s8, s4, u4, s32, mxfp8, mxfp4 or nvfp4");
}

absl::string_view Name(DType type) { return TraitsOf(type).spellings[0]; }

absl::string_view SourceName(DType type) { return TraitsOf(type).source_name; }

bool IsWideFloat(DType type) { return type <= DType::kF64; }

bool IsFp8(DType type) { return type == DType::kE4M3 || type == DType::kE5M2; }

bool IsWeightOf(DType a, DType b) {
  return SizeBytes(a) == 2 && (b == DType::kE4M3 || b == DType::kS8 || ValueBits(b) == 4);
}

absl::StatusOr<DType> ParseOutputType(absl::string_view text) {
  absl::StatusOr<DType> type = ParseDType(text);
  if (!type.ok() || *type < DType::kTF32) return type;
  if (*type > DType::kU4)
    return InvalidArgument("no output is ", Name(*type),
                           "; use e4m3, and make its scales in an epilogue");
  return InvalidArgument("only A or B can be ", Name(*type), "; use ",
                         IsInt4(*type) ? "s8" : "f32");
}

DType AccumulatorType(DType type) {
  if (type == DType::kS8) return DType::kS32;
  return type == DType::kF64 ? DType::kF64 : DType::kF32;
}

}  // namespace hone
