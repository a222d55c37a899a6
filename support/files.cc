#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <utility>

#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

std::string Cannot(absl::string_view verb, const std::filesystem::path& path) {
  const char* reason = std::strerror(errno);
  return absl::StrCat("cannot ", verb, " ", path.string(), ": ", reason);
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

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t most_bytes) {
  std::string bytes;
  HONE_RETURN_IF_ERROR(ReadBlocks(path, [&](absl::string_view block) {
    return std::ssize(bytes.append(block.data(), block.size())) <= most_bytes;
  }));
  if (std::ssize(bytes) <= most_bytes) return bytes;
  return InvalidArgument(path.string(), " has more than ", WithCommas(most_bytes), " bytes");
}

absl::Status WriteFile(const std::filesystem::path& path, absl::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  if (!file) return InvalidArgument(Cannot("create", path));
  file.write(bytes.data(), std::ssize(bytes));
  file.close();
  return file ? absl::OkStatus() : absl::DataLossError(Cannot("write", path));
}

absl::StatusOr<TemporaryFile> TemporaryFile::Create(const std::filesystem::path& prefix) {
  std::string path = prefix.string() + "XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return absl::FailedPreconditionError(Cannot("create", prefix));
  return TemporaryFile(path, descriptor);
}

TemporaryFile::TemporaryFile(std::filesystem::path path, int descriptor)
    : path_(std::move(path)), descriptor_(descriptor) {}

TemporaryFile::TemporaryFile(TemporaryFile&& other) noexcept
    : path_(std::exchange(other.path_, {})), descriptor_(std::exchange(other.descriptor_, -1)) {}

TemporaryFile::~TemporaryFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!path_.empty()) unlink(path_.c_str());
}

absl::Status TemporaryFile::Append(absl::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0) return absl::ResourceExhaustedError(Cannot("write", path_));
    bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status TemporaryFile::RenameTo(const std::filesystem::path& path) {
  if (fsync(descriptor_) != 0 || rename(path_.c_str(), path.c_str()) != 0) {
    return absl::FailedPreconditionError(Cannot("write", path));
  }
  path_.clear();
  return absl::OkStatus();
}

}  // namespace hone
