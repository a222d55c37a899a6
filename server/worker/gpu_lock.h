#pragma once

#include <chrono>
#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hone {

// Takes a lock that all users of the host share, until the result is dropped or the process ends.
// RESOURCE_EXHAUSTED if it is not free within `patience`. Unlike /tmp, /dev/shm is not private to a
// service.
absl::StatusOr<std::shared_ptr<void>> LockGpu(absl::string_view uuid,
                                              std::chrono::milliseconds patience,
                                              const std::filesystem::path& folder = "/dev/shm");

}  // namespace hone
