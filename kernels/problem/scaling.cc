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
  if (a == DType::kS32 || a == DType::kS4 || a == DType::kE8M0) {
    return InvalidArgument(
        "a_dtype: no kernel has an A of ", Name(a),
        "; use bf16, f16, f32, f64, tf32, e4m3, e5m2, s8, mxfp8, mxfp4 or nvfp4");
  }
  if (a == b || (IsFp8(a) && IsFp8(b)) || IsWeightOf(a, b)) return absl::OkStatus();
  return InvalidArgument(
      "b_dtype: no kernel multiplies ", Name(a), " by ", Name(b),
      "; give both one type, or two 8-bit floats, or a 16-bit A a B of e4m3, s8 or s4");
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
        "zero_points: they go with a 16-bit A and a B of s8 or s4, scaled by row or group:G");
  }
  return absl::OkStatus();
}

layout::ScaleGrids GridsOf(DType a, const Scaling& scaling) {
  layout::ScaleGrids grids;
  if (IsBlockScaled(a)) {
    const auto format = a == DType::kNVFP4 ? layout::BlockScales::kNv : layout::BlockScales::kMx;
    grids.a = grids.b = {.lines = 1, .depth = layout::DepthOf(format), .tiled = format};
  }
  if (scaling.mode == Scaling::kBlock) {
    if (IsFp8(a)) grids.a = {.lines = 1, .depth = kScaleBlock};
    grids.b = {.lines = kScaleBlock, .depth = kScaleBlock, .k_contiguous = true};
  }
  if (scaling.mode == Scaling::kGroup) grids.b = {.lines = 1, .depth = scaling.group_depth};
  if (scaling.has_zeros) grids.zero = {.lines = 1, .depth = grids.b.depth};
  return grids;
}

}  // namespace hone
