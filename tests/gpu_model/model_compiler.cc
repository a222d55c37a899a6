#include "tests/gpu_model/model_compiler.h"

#include <cstdlib>
#include <map>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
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
constexpr int64_t kMostKernelBytes = 64 << 20;

// A kernel runs only twice, so these passes of -Og cost more than they save: a quarter of a
// compile.
constexpr const char* kSkippedPasses =
    "-fdisable-rtl-combine -fdisable-rtl-cse1 -fdisable-rtl-postreload -fno-forward-propagate "
    "-fno-dse -fno-dce -fno-cprop-registers -fno-split-wide-types -fno-combine-stack-adjustments "
    "-fno-compare-elim -fno-shrink-wrap -fno-reorder-blocks -fno-guess-branch-probability "
    "-fno-ipa-pure-const -fno-ipa-reference -fno-ipa-profile -fno-tree-copy-prop "
    "-fira-algorithm=priority -fira-region=one";

std::vector<std::string> CommonArguments() {
  std::vector<std::string> arguments = absl::StrSplit(kSkippedPasses, ' ');
  arguments.insert(arguments.end(),
                   {"-std=c++20", "-Og", "-ffp-contract=off", "-fno-strict-aliasing", "-fPIC",
                    "-pipe", "-fvisibility-inlines-hidden", "-fno-gnu-unique",
                    "-I" + (SourceFolder() / kWrappers).string(), "-I" + SourceFolder().string(),
                    "-o", "/proc/self/fd/1"});
  return arguments;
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

// Every header that a kernel can include, and when it last changed.
using Headers = std::map<fs::path, fs::file_time_type>;

Headers CurrentHeaders() {
  Headers headers;
  for (const char* folder : {"kernels", "support", kWrappers}) {
    for (const fs::path& path : fs::recursive_directory_iterator(SourceFolder() / folder)) {
      if (path.extension() == ".h" || path.extension() == ".cuh")
        headers[path] = fs::last_write_time(path);
    }
  }
  return headers;
}

const Headers& HashedHeaders() {
  static const Headers headers = CurrentHeaders();
  return headers;
}

std::string HashOfInputs() {
  std::string inputs = absl::StrJoin(CommonArguments(), " ") + HostCompilerVersion();
  for (const auto& [path, changed] : HashedHeaders()) {
    absl::StrAppend(&inputs, path.string(), ReadFile(path, kMostHeaderBytes).value_or(""));
  }
  return Sha256Hex(inputs);
}

// Where tests share what they compile, also from one run to the next. Its name is a hash of all
// that goes in besides the source, since g++ would not notice a changed header.
const fs::path& CacheFolder() {
  static const fs::path folder = [] {
    const fs::path current = fs::path(HONE_MODEL_CACHE_DIR) / HashOfInputs();
    std::error_code ignored;
    for (const fs::path& old : fs::directory_iterator(current.parent_path(), ignored)) {
      if (old != current) fs::remove_all(old, ignored);
    }
    return current;
  }();
  return folder;
}

// Other tests see all of the file or none.
absl::Status Keep(const fs::path& path, absl::string_view bytes) {
  if (CurrentHeaders() != HashedHeaders()) return absl::AbortedError("a header has been edited");
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  HONE_ASSIGN_OR_RETURN(TemporaryFile file, TemporaryFile::Create(path));
  HONE_RETURN_IF_ERROR(file.Append(bytes));
  return file.RenameTo(path);
}

// Makes g++ find the header that `source` starts with precompiled in CacheFolder().
absl::Status Precompile(absl::string_view source) {
  const absl::string_view line = source.substr(0, source.find('\n'));
  absl::string_view header = line;
  if (!absl::ConsumePrefix(&header, "#include \"") || !absl::ConsumeSuffix(&header, "\"")) {
    return absl::NotFoundError("the source starts with no header");
  }
  const fs::path path = CacheFolder() / absl::StrCat(header, ".gch");
  if (std::error_code ignored; fs::exists(path, ignored)) return absl::OkStatus();
  HONE_ASSIGN_OR_RETURN(const std::string bytes, RunCompiler({}, {"-x", "c++-header"}, line));
  return Keep(path, bytes);
}

// The wrappers' functions come from the loading program.
absl::StatusOr<std::string> CompileKernel(absl::string_view source, const fs::path& first_folder) {
  return RunCompiler(first_folder, {"-shared", "-nostdlib", "-Wl,-Bsymbolic", "-x", "c++"}, source);
}

}  // namespace

fs::path SourceFolder() {
  const char* folder = std::getenv("HONE_SOURCE");
  return folder == nullptr ? HONE_SOURCE_DIR : folder;
}

absl::StatusOr<std::string> Compile(absl::string_view source, const fs::path& overlay) {
  if (!overlay.empty()) return CompileKernel(source, overlay);
  const fs::path path = CacheFolder() / absl::StrCat(Sha256Hex(source), ".so");
  if (absl::StatusOr<std::string> kept = ReadFile(path, kMostKernelBytes); kept.ok()) return kept;
  // Without the cache, as in a read-only build folder, it only takes longer.
  Precompile(source).IgnoreError();
  HONE_ASSIGN_OR_RETURN(std::string binary, CompileKernel(source, CacheFolder()));
  Keep(path, binary).IgnoreError();
  return binary;
}

}  // namespace hone::gpu_model
