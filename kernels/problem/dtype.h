// Element types.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hone {

enum class DType : uint8_t { kBF16, kF16, kF32, kF64 };

// Accepts the usual spellings ("fp16", "half", "torch.bfloat16"), in any case.
absl::StatusOr<DType> ParseDType(absl::string_view text);

// The canonical spelling, such as "bf16".
absl::string_view Name(DType type);

// The type's name in kernel source; see kernels/device/types.cuh.
absl::string_view SourceName(DType type);

int SizeBytes(DType type);

// The type that products of `type` are summed in.
DType AccumulatorType(DType type);

// Reads one element from host memory.
double LoadElement(DType type, const void* address);

// Writes one element to host memory, rounded to nearest even.
void StoreElement(DType type, double value, void* address);

}  // namespace hone
