#pragma once

#include <filesystem>
#include <utility>

#include "absl/status/statusor.h"

namespace hone {

// An open file that no other FileLock holds. The lock ends with its process, however that ends.
class FileLock {
 public:
  // Creates the file if it is missing, and changes none that exists. ALREADY_EXISTS if another
  // process holds it; any other error has the system's reason as its message.
  static absl::StatusOr<FileLock> Take(const std::filesystem::path& path);
  // The same for a file that exists, and need not be writable.
  static absl::StatusOr<FileLock> TakeToRead(const std::filesystem::path& path);

  FileLock(FileLock&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileLock& operator=(FileLock&&) = delete;
  ~FileLock();

  int descriptor() const { return descriptor_; }

 private:
  explicit FileLock(int descriptor) : descriptor_(descriptor) {}

  static absl::StatusOr<FileLock> Lock(int descriptor);

  int descriptor_;
};

}  // namespace hone
