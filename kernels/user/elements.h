// The types of a kernel's arguments, and their contents.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "hone/user/kernel.pb.h"
#include "kernels/problem/dtype.h"

namespace hone::user {

struct ElementType {
  absl::string_view name;
  int64_t bytes;
  std::optional<DType> real;  // Nothing for an integer.
  long double min = 0;        // Of an integer.
  long double max = 0;
};

// "bool", "int8" to "uint64", "half", "bfloat16", "float" or "double".
absl::StatusOr<const ElementType*> FindElementType(absl::string_view name);

// The bytes that `fill` gives one of a valid kernel's arguments, the same on every host. An integer
// that its type cannot hold is an error.
absl::StatusOr<std::string> BytesOf(const Kernel& kernel, const Argument& argument,
                                    const Fill& fill);

}  // namespace hone::user
