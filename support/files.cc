#include "support/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <random>
#include <utility>

#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

std::string Cannot(absl::string_view verb, const std::filesystem::path& path) {
  const char* reason = std::strerror(errno);
  return absl::StrCat("cannot ", verb, " ", path.string(), ": ", reason);
}

std::filesystem::path UnusedName(const std::filesystem::path& beside) {
  return absl::StrCat(beside.string(), ".", absl::Hex(std::random_device()()));
}

}  // namespace

absl::Status ReadBlocks(const std::filesystem::path& path,
                        absl::FunctionRef<bool(absl::string_view)> take) {
  std::ifstream file(path, std::ios::binary);
  std::array<char, 1 << 16> block;
  while (file) {
    file.read(block.data(), block.size());
    if (!take({block.data(), static_cast<size_t>(file.gcount())})) return absl::OkStatus();
  }
  return file.eof() ? absl::OkStatus() : InvalidArgument(Cannot("read", path));
}

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t max_bytes) {
  std::string bytes;
  std::error_code unknown;
  if (const auto size = std::filesystem::file_size(path, unknown);
      std::cmp_less_equal(size, max_bytes))
    bytes.reserve(size);
  HONE_RETURN_IF_ERROR(ReadBlocks(path, [&](absl::string_view block) {
    return std::ssize(bytes.append(block.data(), block.size())) <= max_bytes;
  }));
  if (std::ssize(bytes) <= max_bytes) return bytes;
  return InvalidArgument(path.string(), " has more than ", WithCommas(max_bytes), " bytes");
}

absl::Status WriteFile(const std::filesystem::path& path, absl::string_view bytes) {
  std::error_code error;
  const std::filesystem::file_status old = std::filesystem::status(path, error);
  if (exists(old) && !is_regular_file(old)) {  // Such as a pipe or a terminal.
    std::ofstream file(path, std::ios::binary);
    if (!file) return InvalidArgument(Cannot("create", path));
    file.write(bytes.data(), std::ssize(bytes));
    file.close();
    return file ? absl::OkStatus() : absl::DataLossError(Cannot("write", path));
  }
  if (exists(old) && access(path.c_str(), W_OK) != 0) return InvalidArgument(Cannot("write", path));
  const std::filesystem::path target = exists(old) ? canonical(path, error) : path;
  absl::StatusOr<TemporaryFile> file =
      TemporaryFile::Create(target, exists(old) ? static_cast<mode_t>(old.permissions()) : 0666);
  if (!file.ok()) return InvalidArgument(file.status().message());
  HONE_RETURN_IF_ERROR(file->Append(bytes));
  return file->RenameTo(target);
}

std::filesystem::path PathOfDescriptor(int descriptor) {
  return absl::StrCat("/proc/self/fd/", descriptor);
}

absl::StatusOr<TemporaryFile> TemporaryFile::Create(const std::filesystem::path& beside,
                                                    mode_t mode) {
  TemporaryFile file(beside);
  const std::filesystem::path folder = beside.has_parent_path() ? beside.parent_path() : ".";
  file.descriptor_ = Descriptor(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (!file.descriptor_.ok() && errno == EOPNOTSUPP) {
    file.name_ = UnusedName(beside);
    file.descriptor_ =
        Descriptor(open(file.name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
  }
  if (!file.descriptor_.ok()) return absl::FailedPreconditionError(Cannot("create", beside));
  return file;
}

TemporaryFile::~TemporaryFile() {
  if (descriptor_.ok() && !name_.empty()) unlink(name_.c_str());
}

absl::Status TemporaryFile::Append(absl::string_view bytes) const {
  return WriteAll(descriptor_.get(), bytes)
             ? absl::OkStatus()
             : absl::ResourceExhaustedError(Cannot("write", beside_));
}

std::filesystem::path TemporaryFile::path() const { return PathOfDescriptor(descriptor_.get()); }

absl::Status TemporaryFile::RenameTo(const std::filesystem::path& path, bool awaits_disk) {
  const auto failure = [&path] { return absl::FailedPreconditionError(Cannot("write", path)); };
  const auto link_as = [this](const std::filesystem::path& name) {
    return linkat(AT_FDCWD, PathOfDescriptor(descriptor_.get()).c_str(), AT_FDCWD, name.c_str(),
                  AT_SYMLINK_FOLLOW) == 0;
  };
  if (awaits_disk && fsync(descriptor_.get()) != 0) return failure();
  if (name_.empty()) {
    if (link_as(path)) return absl::OkStatus();
    // Only a rename replaces a file, and it needs a name to start from.
    if (errno != EEXIST || !link_as(name_ = UnusedName(path))) return failure();
  }
  if (rename(name_.c_str(), path.c_str()) != 0) return failure();
  name_.clear();
  return absl::OkStatus();
}

absl::StatusOr<Descriptor> LockFile(const std::filesystem::path& path, bool writable) {
  Descriptor file(open(path.c_str(), (writable ? O_RDWR | O_CREAT : O_RDONLY) | O_CLOEXEC, 0600));
  if (file.ok() && flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno == EWOULDBLOCK) return absl::AlreadyExistsError("another process holds it");
  return absl::FailedPreconditionError(std::generic_category().message(errno));
}

bool WriteAll(int descriptor, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace hone
