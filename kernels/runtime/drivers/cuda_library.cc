#include "kernels/runtime/drivers/cuda_library.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "support/defaults.h"

namespace hone {
namespace {

constexpr std::array kMajors = {13, 12};

// With no driver, any will do.
int NewestMajorOfDriver() {
  int (*const get_version)(int*) = DynamicLibrary("libcuda.so.1").Find("cuDriverGetVersion");
  int version = 0;
  return get_version != nullptr && get_version(&version) == 0 ? version / 1000 : kMajors.front();
}

}  // namespace

DynamicLibrary OpenCudaLibrary(absl::string_view stem) {
  const auto name_of = [stem](int major) { return absl::StrCat(stem, ".so.", major); };
  for (const int major : kMajors) {
    if (dlopen(name_of(major).c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr)
      return DynamicLibrary(name_of(major));
  }
  std::vector<std::string> folders =
      absl::StrSplit(Variable("LD_LIBRARY_PATH"), ':', absl::SkipEmpty());
  folders.insert(folders.end(), {"", HONE_CUDA_LIBRARY_DIR});
  const int newest = std::clamp(NewestMajorOfDriver(), kMajors.back(), kMajors.front());
  for (const std::string& folder : folders) {
    for (int major = newest; major >= kMajors.back(); --major) {
      DynamicLibrary library(std::filesystem::path(folder) / name_of(major));
      if (library.status().ok()) return library;
    }
  }
  return DynamicLibrary(name_of(newest));  // For its error.
}

}  // namespace hone
