#include "kernels/runtime/drivers/memory_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

namespace hone {

absl::StatusOr<MemoryFile> MemoryFile::Create(absl::string_view bytes) {
  MemoryFile file(memfd_create("hone", MFD_CLOEXEC));
  if (!file.descriptor_.ok()) return absl::ErrnoToStatus(errno, "cannot make a file in memory");
  if (pwrite(file.descriptor(), bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    return absl::ResourceExhaustedError("cannot fill a file in memory");
  }
  return file;
}

}  // namespace hone
