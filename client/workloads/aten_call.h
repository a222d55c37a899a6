// What a call of one of PyTorch's operators multiplies.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/workloads/builder.h"

namespace hone {

// An argument, as the profiler records it.
struct AtenInput {
  std::string type;  // Such as "c10::BFloat16" or "Scalar", and empty for None.
  std::string value;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;  // Empty in older traces.
};

// Whether the operator multiplies matrices itself. `aten::linear` and `aten::matmul` call one that
// does.
bool IsAtenProduct(absl::string_view name);

absl::StatusOr<Entry> EntryOfAtenCall(absl::string_view name, std::vector<AtenInput> inputs);

}  // namespace hone
