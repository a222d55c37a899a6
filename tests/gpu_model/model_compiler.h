// Builds kernels for the GPU model.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hone::gpu_model {

// The checkout: $HONE_SOURCE, else the one that was built.
std::filesystem::path SourceFolder();

// Builds a kernel's source with the host compiler and the model's wrappers. Headers under `overlay`
// stand in for the checkout's.
absl::StatusOr<std::string> Compile(absl::string_view source,
                                    const std::filesystem::path& overlay = {});

}  // namespace hone::gpu_model
