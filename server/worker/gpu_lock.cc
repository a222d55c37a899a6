#include "server/worker/gpu_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>
#include <thread>

#include "absl/strings/str_cat.h"
#include "support/descriptor.h"

namespace hone {
namespace {

// Reading is enough for flock. O_CREAT alone is refused on another user's file in a shared folder.
int OpenLockFile(const std::filesystem::path& path) {
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  constexpr mode_t kReadable = 0444;
  const int created = open(path.c_str(), kFlags | O_CREAT | O_EXCL, kReadable);
  if (created < 0) return errno == EEXIST ? open(path.c_str(), kFlags) : created;
  fchmod(created, kReadable);  // Whatever the umask.
  return created;
}

}  // namespace

absl::StatusOr<std::shared_ptr<void>> LockGpu(absl::string_view uuid,
                                              std::chrono::milliseconds patience,
                                              const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / absl::StrCat("hone-", uuid, ".lock");
  const auto file = std::make_shared<Descriptor>(OpenLockFile(path));
  if (!file->ok()) {
    return absl::FailedPreconditionError(absl::StrCat("cannot open the GPU's lock ", path.string(),
                                                      ": ",
                                                      std::generic_category().message(errno)));
  }
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (flock(file->get(), LOCK_EX | LOCK_NB) != 0) {
    if (std::chrono::steady_clock::now() >= deadline) {
      return absl::ResourceExhaustedError("another hone daemon is timing on this GPU");
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return file;
}

}  // namespace hone
