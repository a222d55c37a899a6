#pragma once

#include <filesystem>

#include "absl/status/statusor.h"

namespace hone {

// A workload's file, and what lies beside it if it is a model's config.json.
struct ModelFiles {
  std::filesystem::path file;
  std::filesystem::path folder;         // Empty for a file of another name.
  std::filesystem::path modelopt_file;  // Empty if there is no hf_quant_config.json.
};

// Takes a file, a model's folder, or a model's name in the local Hugging Face cache.
absl::StatusOr<ModelFiles> FindModelFiles(const std::filesystem::path& path_or_name);

}  // namespace hone
