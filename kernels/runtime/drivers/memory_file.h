#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "support/files.h"

namespace hone {

// A file that lives in memory, for tools that take only files. It goes when the process does.
class MemoryFile {
 public:
  static absl::StatusOr<MemoryFile> Create(absl::string_view bytes = "");

  int descriptor() const { return descriptor_.get(); }
  // Valid in this process only.
  std::string path() const { return PathOfDescriptor(descriptor()); }
  std::string Read() const { return ReadFile(path(), INT64_MAX).value_or(""); }
  // Leaves the descriptor open for good.
  int Release() { return descriptor_.Release(); }

 private:
  explicit MemoryFile(int descriptor) : descriptor_(descriptor) {}

  Descriptor descriptor_;
};

}  // namespace hone
