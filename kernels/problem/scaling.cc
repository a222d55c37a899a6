#include "kernels/problem/scaling.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

// In the order of the enumeration.
constexpr std::array<absl::string_view, 4> kWords = {"none", "tensor", "row", "block"};

absl::Status CheckPair(DType a, DType b) {
  if (a == DType::kS32 || IsInt4(a) || a == DType::kE8M0) {
    return InvalidArgument(
        "a_dtype: no kernel has an A of ", Name(a),
        "; use bf16, f16, f32, f64, tf32, e4m3, e5m2, s8, mxfp8, mxfp4 or nvfp4");
  }
  if (a == DType::kF16 && b == DType::kMXFP4)
    return InvalidArgument("b_dtype: f16 lacks the range of mxfp4's scales; give it a bf16 A");
  if (a == b || (IsFp8(a) && IsFp8(b)) || IsWeightOf(a, b)) return absl::OkStatus();
  return InvalidArgument(
      "b_dtype: no kernel multiplies ", Name(a), " by ", Name(b),
      "; give both one type, or two 8-bit floats, or a 16-bit A a B of e4m3, s8, s4, u4, "
      "mxfp4 or nvfp4");
}

absl::Status CheckQuantising(DType a, DType b, const Scaling& scaling) {
  if (!scaling.quantises_a) return absl::OkStatus();
  if (SizeBytes(a) != 2 || b != DType::kE4M3)
    return InvalidArgument("quantise: it takes a 16-bit A and a B of e4m3, such as bf16,e4m3");
  if (scaling.mode == Scaling::kNone || scaling.mode == Scaling::kGroup)
    return InvalidArgument("quantise: it needs a scaling of tensor, row or block");
  return absl::OkStatus();
}

absl::Status CheckScaleType(DType a, DType b, const Scaling& scaling) {
  if (scaling.type == DType::kF32) return absl::OkStatus();
  if (scaling.type == a && IsWeightOf(a, b) && !IsBlockScaled(b) && !scaling.quantises_a &&
      (scaling.follows_the_sum() || scaling.mode == Scaling::kGroup)) {
    return absl::OkStatus();
  }
  return InvalidArgument("scale_dtype: these scales cannot be ", Name(scaling.type),
                         "; use f32, or for quantised weights by tensor, row or group, A's type");
}

// Of mxfp8, mxfp4 or nvfp4.
layout::ScaleGrid GridOfBlocks(DType type, bool is_tiled) {
  const bool is_nv = type == DType::kNVFP4;
  const auto format = is_nv ? layout::BlockScales::kNv : layout::BlockScales::kMx;
  return {.lines = 1,
          .depth = layout::DepthOf(format),
          .tiled = is_tiled ? format : layout::BlockScales::kNone,
          .type = is_nv ? DType::kE4M3 : DType::kE8M0};
}

}  // namespace

absl::StatusOr<Scaling> ParseScaling(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  const auto* const word = lower.empty() ? kWords.begin() : std::ranges::find(kWords, lower);
  if (word != kWords.end()) return Scaling{static_cast<Scaling::Mode>(word - kWords.begin())};
  absl::string_view depth = lower;
  Scaling scaling = {Scaling::kGroup};
  if (absl::ConsumePrefix(&depth, "group:") && absl::SimpleAtoi(depth, &scaling.group_depth) &&
      scaling.group_depth > 0) {
    return scaling;
  }
  return InvalidArgument("scaling: unknown mode ", Quoted(text),
                         "; use none, tensor, row, block or group:G");
}

std::string ToString(const Scaling& scaling) {
  if (scaling.mode == Scaling::kGroup) return absl::StrCat("group:", scaling.group_depth);
  return std::string(scaling.mode == Scaling::kNone ? "" : kWords.at(scaling.mode));
}

absl::Status CheckOperandTypes(DType a, DType b, const Scaling& scaling) {
  HONE_RETURN_IF_ERROR(CheckPair(a, b));
  HONE_RETURN_IF_ERROR(CheckQuantising(a, b, scaling));
  if (scaling.mode > Scaling::kTensor && IsBlockScaled(b) && a != b) {
    return InvalidArgument("scaling: ", Name(b), " has scales of its own; use none or tensor");
  }
  if (scaling.mode != Scaling::kNone && IsBlockScaled(a)) {
    return InvalidArgument(
        "scaling: ", Name(a),
        " has scales of its own; put any further one in an epilogue, such as 'D = alpha * acc'");
  }
  if (scaling.mode != Scaling::kNone && SizeBytes(b) > 1) {
    return InvalidArgument("scaling: only 8- and 4-bit operands have scales, and B is ", Name(b),
                           "; scale the product in an epilogue");
  }
  if (scaling.mode == Scaling::kBlock && !IsFp8(b)) {
    return InvalidArgument("scaling: only 8-bit floats have block scales, and B is ", Name(b),
                           "; use ", IsWeightOf(a, b) ? "group:128" : "row");
  }
  if (scaling.mode == Scaling::kGroup && !IsWeightOf(a, b)) {
    return InvalidArgument("scaling: only the weights of a 16-bit A have group scales; use ",
                           IsFp8(a) ? "block" : "row");
  }
  if (scaling.has_zeros && (!IsWeightOf(a, b) || IsFp8(b) ||
                            (scaling.mode != Scaling::kRow && scaling.mode != Scaling::kGroup))) {
    return InvalidArgument(
        "zero_points: they go with a 16-bit A and a B of s8, s4 or u4, scaled by row or "
        "group:G");
  }
  return CheckScaleType(a, b, scaling);
}

layout::ScaleGrids GridsOf(DType a, DType b, const Scaling& scaling) {
  layout::ScaleGrids grids;
  if (IsBlockScaled(a)) grids.a = GridOfBlocks(a, /*is_tiled=*/true);
  if (IsBlockScaled(b)) grids.b = GridOfBlocks(b, /*is_tiled=*/IsBlockScaled(a));
  if (scaling.mode == Scaling::kBlock) {
    if (IsFp8(a) || scaling.quantises_a) grids.a = {.lines = 1, .depth = kScaleBlock};
    grids.b = {.lines = kScaleBlock, .depth = kScaleBlock, .k_contiguous = true};
  }
  if (scaling.mode == Scaling::kGroup)
    grids.b = {.lines = 1, .depth = scaling.group_depth, .type = scaling.type};
  if (scaling.has_zeros)
    grids.zero = {.lines = 1, .depth = grids.b.depth, .type = b == DType::kU4 ? b : DType::kS8};
  return grids;
}

}  // namespace hone
