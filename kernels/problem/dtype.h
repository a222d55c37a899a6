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

// For D and an epilogue's tensors, which cannot be tf32, 4 bits or block-scaled.
absl::StatusOr<DType> ParseOutputType(absl::string_view text);

// bf16, f16, f32 or f64.
bool IsWideFloat(DType type);
bool IsFp8(DType type);

// Whether A and B of these types are 16-bit floats and quantised weights.
bool IsWeightOf(DType a, DType b);

// The type that products are summed in, when A has `type`.
DType AccumulatorType(DType type);

}  // namespace hone
