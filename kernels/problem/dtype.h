// Element types.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/problem/encoding.cuh"

namespace hone {

// Accepts the usual spellings ("fp16", "half", "torch.bfloat16"), in any case.
absl::StatusOr<DType> ParseDType(absl::string_view text);

// The canonical spelling, such as "bf16".
absl::string_view Name(DType type);

// The type's name in kernel source; see kernels/device/types.cuh.
absl::string_view SourceName(DType type);

// Whether A and B may have this type. Outputs and an epilogue's tensors may have any.
bool CanMultiply(DType type);

// The type that products of `type` are summed in.
DType AccumulatorType(DType type);

}  // namespace hone
