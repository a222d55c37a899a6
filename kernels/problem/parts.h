// Reads and checks the parts of a problem's B.
#pragma once

#include "absl/status/status.h"
#include "kernels/problem/problem.h"

namespace hone {

// For a problem that has its sizes, types, layout, groups and epilogue. `ldb` is as it was given.
// It becomes zero for row-major parts, which each have a leading dimension of their own.
absl::Status SetParts(absl::string_view text, int32_t& ldb, Problem& problem);

}  // namespace hone
