#include "tests/gpu_model/model_compiler.h"

#include <cstdlib>
#include <set>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "kernels/compile/compilers.h"
#include "support/files.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone::gpu_model {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWrappers = "tests/gpu_model/wrappers";
constexpr int64_t kMostHeaderBytes = 1 << 20;

std::vector<std::string> CommonArguments() {
  return {"-std=c++20",
          "-Og",
          "-ffp-contract=off",
          "-fno-strict-aliasing",
          "-fPIC",
          "-pipe",
          "-fvisibility-inlines-hidden",
          "-fno-gnu-unique",
          "-I" + (SourceFolder() / kWrappers).string(),
          "-I" + SourceFolder().string(),
          "-o",
          "/proc/self/fd/1"};
}

// Headers under `first_folder` are found before any other.
absl::StatusOr<std::string> RunCompiler(const fs::path& first_folder,
                                        std::initializer_list<std::string> more_arguments,
                                        absl::string_view text) {
  std::vector<std::string> arguments = CommonArguments();
  if (!first_folder.empty()) arguments.insert(arguments.begin(), "-I" + first_folder.string());
  arguments.insert(arguments.end(), more_arguments);
  // For "-", the current folder would be searched before the wrappers'.
  arguments.emplace_back("/proc/self/fd/0");
  HONE_ASSIGN_OR_RETURN(CompilerRun run, RunHostCompiler(std::move(arguments), text));
  if (!run.succeeded) return absl::InvalidArgumentError(run.errors);
  return std::move(run.output);
}

// Of the arguments and of every header that a kernel can include.
std::string HashOfInputs() {
  std::set<fs::path> headers;
  for (const char* folder : {"kernels", "support", kWrappers}) {
    for (const fs::path& path : fs::recursive_directory_iterator(SourceFolder() / folder)) {
      if (path.extension() == ".h" || path.extension() == ".cuh") headers.insert(path);
    }
  }
  std::string inputs = absl::StrJoin(CommonArguments(), " ") + HostCompilerVersion();
  for (const fs::path& path : headers) {
    absl::StrAppend(&inputs, path.string(), ReadFile(path, kMostHeaderBytes).value_or(""));
  }
  return Sha256Hex(inputs);
}

// A folder where g++ finds the header that `source` starts with precompiled. Tests share it. Its
// name is a hash of all that goes into it, since g++ would not notice a changed header.
absl::StatusOr<fs::path> Precompile(absl::string_view source) {
  static const fs::path folder = fs::path(HONE_PRECOMPILED_DIR) / HashOfInputs();
  const absl::string_view line = source.substr(0, source.find('\n'));
  absl::string_view header = line;
  if (!absl::ConsumePrefix(&header, "#include \"") || !absl::ConsumeSuffix(&header, "\"")) {
    return absl::NotFoundError("the source starts with no header");
  }
  const fs::path path = folder / absl::StrCat(header, ".gch");
  std::error_code ignored;
  if (fs::exists(path, ignored)) return folder;
  if (!fs::exists(folder, ignored)) {
    for (const fs::path& old : fs::directory_iterator(folder.parent_path(), ignored)) {
      if (old != folder) fs::remove_all(old, ignored);
    }
  }
  fs::create_directories(path.parent_path(), ignored);
  HONE_ASSIGN_OR_RETURN(TemporaryFile file, TemporaryFile::Create(path));
  HONE_ASSIGN_OR_RETURN(const std::string bytes, RunCompiler({}, {"-x", "c++-header"}, line));
  HONE_RETURN_IF_ERROR(file.Append(bytes));
  HONE_RETURN_IF_ERROR(file.RenameTo(path));
  return folder;
}

}  // namespace

fs::path SourceFolder() {
  const char* folder = std::getenv("HONE_SOURCE");
  return folder == nullptr ? HONE_SOURCE_DIR : folder;
}

absl::StatusOr<std::string> Compile(absl::string_view source, const fs::path& overlay) {
  // The wrappers' functions come from the loading program.
  return RunCompiler(overlay.empty() ? Precompile(source).value_or(fs::path()) : overlay,
                     {"-shared", "-nostdlib", "-Wl,-Bsymbolic", "-x", "c++"}, source);
}

}  // namespace hone::gpu_model
