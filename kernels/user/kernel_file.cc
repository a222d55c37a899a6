#include "kernels/user/kernel_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "kernels/user/kernel.h"
#include "support/descriptor.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone::user {

absl::StatusOr<Kernel> ReadSerialised(const std::filesystem::path& file, std::string* hash) {
  const absl::Status malformed = InvalidArgument("the bytes are no serialised hone.user.Kernel");
  const Descriptor descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat facts = {};
  if (fstat(descriptor.get(), &facts) != 0)
    return absl::FailedPreconditionError("honed no longer has the kernel; send it again");
  if (facts.st_size == 0 || facts.st_size > kMaxKernelBytes) return malformed;
  void* const bytes =
      mmap(nullptr, facts.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, descriptor.get(), 0);
  if (bytes == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot read the kernel");
  const absl::Cleanup unmap = [&] { munmap(bytes, facts.st_size); };
  if (hash != nullptr)
    *hash = Sha256Hex({static_cast<const char*>(bytes), static_cast<size_t>(facts.st_size)});
  Kernel kernel;
  if (!kernel.ParseFromArray(bytes, static_cast<int>(facts.st_size))) return malformed;
  return kernel;
}

}  // namespace hone::user
