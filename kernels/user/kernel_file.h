#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "hone/user/kernel.pb.h"

namespace hone::user {

// Reads a serialised kernel, with one copy of its data. Unless it is null, `hash` gets the file's
// SHA-256.
absl::StatusOr<Kernel> ReadSerialised(const std::filesystem::path& file,
                                      std::string* hash = nullptr);

}  // namespace hone::user
