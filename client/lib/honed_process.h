// Starting honed.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace hone {

struct HonedProgram {
  std::filesystem::path path;
  std::vector<std::string> environment;  // NAME=VALUE, in place of this process's own.
};

struct HonedProcess {
  pid_t pid = -1;         // The caller must reap it.
  bool is_ready = false;  // False if it ended first.
};

// The descriptor at which it finds `connection`.
inline constexpr int kHonedsConnection = 3;

// Starts it in a session of its own, out of the terminal's reach, and waits until it serves. Of
// this process's descriptors it has only `errors`, and `connection` if there is one.
absl::StatusOr<HonedProcess> StartHoned(const HonedProgram& program, std::vector<std::string> flags,
                                        int errors = STDERR_FILENO, int connection = -1);

}  // namespace hone
