// The flags that describe a user's kernel.
#pragma once

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "client/cli/row.h"

namespace hone::cli {

// With --kernel and a file, sets `kernel`, makes a C++ function's default device the CPU, and gives
// configs and spaces their family.
absl::Status ReadKernel(Arguments& arguments);

// Needs --kernel.
absl::StatusOr<Row> RowOfKernel(const Arguments& arguments);

}  // namespace hone::cli
