// Whole files.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "support/descriptor.h"

namespace hone {

// Pipes work too. INVALID_ARGUMENT if it cannot be read or has more than `max_bytes`.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t max_bytes);

// A regular file is replaced only by the whole of `bytes`. INVALID_ARGUMENT if it cannot be
// created; another error if it cannot be filled.
absl::Status WriteFile(const std::filesystem::path& path, absl::string_view bytes);

// A new, empty file that has no name until RenameTo(), so a process that is killed leaves nothing
// behind. On a file system that cannot do that, such as NFS, it has a name until it is destroyed.
class TemporaryFile {
 public:
  // It is in the folder of `beside`.
  static absl::StatusOr<TemporaryFile> Create(const std::filesystem::path& beside,
                                              mode_t mode = 0600);

  TemporaryFile(TemporaryFile&&) = default;
  TemporaryFile& operator=(TemporaryFile&&) = delete;
  ~TemporaryFile();

  absl::Status Append(absl::string_view bytes) const;

  // By which this process can read it meanwhile.
  std::filesystem::path path() const;

  // Its bytes reach the disk first, so that a crash leaves the old file or the whole new one. That
  // wait can be spared for a file whose reader checks it.
  absl::Status RenameTo(const std::filesystem::path& path, bool awaits_disk = true);

 private:
  explicit TemporaryFile(std::filesystem::path beside) : beside_(std::move(beside)) {}

  std::filesystem::path beside_;
  std::filesystem::path name_;  // Empty while it has none.
  Descriptor descriptor_;
};

// Holds a file against all others who lock it, until the result is closed or the process ends. If
// `writable`, it creates a missing file. ALREADY_EXISTS if another process holds it; any other
// error has the system's reason as its message.
absl::StatusOr<Descriptor> LockFile(const std::filesystem::path& path, bool writable = true);

// Sets errno if it fails.
bool WriteAll(int descriptor, absl::string_view bytes);

// A path by which this process can open one of its descriptors again.
std::filesystem::path PathOfDescriptor(int descriptor);

// Gives `take` the file in blocks, until it returns false.
absl::Status ReadBlocks(const std::filesystem::path& path,
                        absl::FunctionRef<bool(absl::string_view)> take);

}  // namespace hone
