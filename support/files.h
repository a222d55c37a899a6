// Whole files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hone {

// Pipes work too. INVALID_ARGUMENT if it cannot be read or has more than `most_bytes`.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t most_bytes);

// INVALID_ARGUMENT if it cannot be created; another error if it cannot be filled.
absl::Status WriteFile(const std::filesystem::path& path, absl::string_view bytes);

}  // namespace hone
