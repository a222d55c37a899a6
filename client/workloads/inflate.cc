#include "client/workloads/inflate.h"

#include <zlib.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "support/status.h"

namespace hone {

absl::Status ReadInflatedBlocks(const std::filesystem::path& path,
                                absl::FunctionRef<bool(absl::string_view)> take) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (file == nullptr) {
    const std::error_code cause(errno, std::generic_category());
    return InvalidArgument("cannot read ", path.string(), ": ", cause.message());
  }
  std::array<char, 1 << 16> block;
  for (int size = 0; (size = gzread(file.get(), block.data(), block.size())) > 0;) {
    if (!take({block.data(), static_cast<size_t>(size)})) return absl::OkStatus();
  }
  int code = Z_OK;
  const char* const path_and_cause = gzerror(file.get(), &code);
  return code == Z_OK ? absl::OkStatus() : InvalidArgument("cannot read ", path_and_cause);
}

}  // namespace hone
