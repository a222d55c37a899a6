#include "support/files.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

std::string Cannot(absl::string_view verb, const std::filesystem::path& path) {
  const char* reason = std::strerror(errno);
  return absl::StrCat("cannot ", verb, " ", path.string(), ": ", reason);
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t most_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 1 << 16> block;
  while (file) {
    file.read(block.data(), block.size());
    bytes.append(block.data(), file.gcount());
    if (std::ssize(bytes) > most_bytes) {
      return InvalidArgument(path.string(), " has more than ", WithCommas(most_bytes), " bytes");
    }
  }
  if (!file.eof()) return InvalidArgument(Cannot("read", path));
  return bytes;
}

absl::Status WriteFile(const std::filesystem::path& path, absl::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  if (!file) return InvalidArgument(Cannot("create", path));
  file.write(bytes.data(), std::ssize(bytes));
  file.close();
  return file ? absl::OkStatus() : absl::DataLossError(Cannot("write", path));
}

}  // namespace hone
