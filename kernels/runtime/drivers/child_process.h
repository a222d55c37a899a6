// Runs another program to its end. Its input and output pass through files in memory, so neither
// side blocks on a full pipe, and a parent that is killed leaves nothing behind.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hone {

struct ChildResult {
  bool succeeded = false;
  int signal = 0;  // That killed it, if any.
  std::string output;
  std::string errors;
};

// Looks for the first word on the PATH. The child inherits no descriptor but its three streams.
// FAILED_PRECONDITION if the program cannot be run, and RESOURCE_EXHAUSTED if it cannot for now;
// the message of either is only the cause.
absl::StatusOr<ChildResult> RunChild(std::vector<std::string> command, absl::string_view input);

}  // namespace hone
