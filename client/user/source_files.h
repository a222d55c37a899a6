// Gathers a kernel's source and its headers, which the daemon cannot read for itself.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "hone/user/kernel.pb.h"

namespace hone::user {

// Each -I option gives a folder of headers, from `folder`, and is left out of the result. An
// include that is found beside its file or in those is renamed, so the result does not depend on
// where the files lie. Others are left for the toolkit.
absl::StatusOr<Code> ReadCode(const std::filesystem::path& source,
                              std::span<const std::string> options,
                              const std::filesystem::path& folder);

}  // namespace hone::user
