#pragma once

#include <filesystem>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace hone {

// As ReadBlocks(), but a gzipped file is inflated on the way.
absl::Status ReadInflatedBlocks(const std::filesystem::path& path,
                                absl::FunctionRef<bool(absl::string_view)> take);

}  // namespace hone
