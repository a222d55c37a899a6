// Whole files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hone {

// Pipes work too. INVALID_ARGUMENT if it cannot be read or has more than `most_bytes`.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t most_bytes);

// INVALID_ARGUMENT if it cannot be created; another error if it cannot be filled.
absl::Status WriteFile(const std::filesystem::path& path, absl::string_view bytes);

// A new, empty file that only its owner can read. It is removed with this object, unless it has
// been renamed.
class TemporaryFile {
 public:
  // Its path is `prefix` and six random characters.
  static absl::StatusOr<TemporaryFile> Create(const std::filesystem::path& prefix);

  TemporaryFile(TemporaryFile&& other) noexcept;
  TemporaryFile& operator=(TemporaryFile&&) = delete;
  ~TemporaryFile();

  const std::filesystem::path& path() const { return path_; }

  absl::Status Append(absl::string_view bytes) const;

  // Its bytes reach the disk first, so that a crash leaves the old file or the whole new one.
  absl::Status RenameTo(const std::filesystem::path& path);

 private:
  TemporaryFile(std::filesystem::path path, int descriptor);

  std::filesystem::path path_;
  int descriptor_;
};

// Gives `take` the file in blocks, until it returns false.
absl::Status ReadBlocks(const std::filesystem::path& path,
                        absl::FunctionRef<bool(absl::string_view)> take);

}  // namespace hone
