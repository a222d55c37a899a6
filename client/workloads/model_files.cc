#include "client/workloads/model_files.h"

#include <algorithm>
#include <string>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "support/defaults.h"
#include "support/files.h"
#include "support/status.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfig = "config.json";
constexpr int64_t kMaxRevisionBytes = 256;

// Where huggingface_hub looks, in its order.
fs::path HubCache() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {{"HF_HUB_CACHE", ""},
                                                             {"HUGGINGFACE_HUB_CACHE", ""},
                                                             {"HF_HOME", "hub"},
                                                             {"XDG_CACHE_HOME", "huggingface/hub"},
                                                             {"HOME", ".cache/huggingface/hub"}};
  for (const auto& [variable, below] : kPlaces) {
    std::string folder = Variable(variable);
    // No shell has expanded a value from a Dockerfile or a .env file.
    if (folder.starts_with("~/")) folder.replace(0, 1, Variable("HOME"));
    if (!folder.empty()) return fs::path(folder) / below;
  }
  return {};
}

// The folder of the model's main revision.
absl::StatusOr<fs::path> FindInHubCache(const std::string& name) {
  const fs::path model = HubCache() / ("models--" + absl::StrReplaceAll(name, {{"/", "--"}}));
  const absl::StatusOr<std::string> revision = ReadFile(model / "refs/main", kMaxRevisionBytes);
  if (revision.ok())
    return model / "snapshots" / std::string(absl::StripAsciiWhitespace(*revision));
  return InvalidArgument("cannot read ", name, ": No such file or directory, nor a model in ",
                         HubCache().string());
}

}  // namespace

absl::StatusOr<ModelFiles> FindModelFiles(const fs::path& path_or_name) {
  std::error_code error;
  ModelFiles files = {.file = path_or_name};
  const bool is_missing = fs::status(path_or_name, error).type() == fs::file_type::not_found;
  if (is_missing && path_or_name.is_relative() && std::ranges::distance(path_or_name) <= 2) {
    HONE_ASSIGN_OR_RETURN(files.file, FindInHubCache(path_or_name.string()));
  }
  if (fs::is_directory(files.file, error)) files.file /= kConfig;
  if (files.file.filename() != kConfig) return files;
  files.folder = fs::absolute(files.file, error).parent_path();
  const fs::path modelopt_file = files.folder / "hf_quant_config.json";
  if (fs::exists(modelopt_file, error)) files.modelopt_file = modelopt_file;
  return files;
}

}  // namespace hone
