// How narrow operands are scaled.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/layout/scales.h"
#include "kernels/problem/dtype.h"

namespace hone {

inline constexpr int kScaleBlock = 128;

struct Scaling {
  enum Mode : uint8_t { kNone, kTensor, kRow, kBlock, kGroup };

  Mode mode = kNone;
  int group_depth = 0;
  bool has_zeros = false;
  bool quantises_a = false;
  DType type = DType::kF32;  // Of B's scales.

  // Such scales are constant along K, and so are the epilogue's first operations.
  bool follows_the_sum() const { return mode == kTensor || mode == kRow; }
  // Whether the kernel works A's scales out, so that they are an output.
  bool finds_scales_of_a() const { return quantises_a && mode != kTensor; }
  bool operator==(const Scaling&) const = default;
};

// "none" or nothing, "tensor", "row", "block" or "group:G".
absl::StatusOr<Scaling> ParseScaling(absl::string_view text);

// Empty for none.
std::string ToString(const Scaling& scaling);

// Whether A and B can have these types and this scaling. An error names the field and the fix.
absl::Status CheckOperandTypes(DType a, DType b, const Scaling& scaling);

// The scales and zero points that a kernel must apply as it goes along K.
layout::ScaleGrids GridsOf(DType a, DType b, const Scaling& scaling);

}  // namespace hone
