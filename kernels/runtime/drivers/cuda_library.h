#pragma once

#include "absl/strings/string_view.h"
#include "support/dynamic_library.h"

namespace hone {

// Opens a library of CUDA 12 or 13, such as "libnvrtc". It takes the copy that the process already
// has, such as PyTorch's. Otherwise it takes one that the driver can run: the first in
// $LD_LIBRARY_PATH, else the system's, else that of the toolkit which hone was built with.
DynamicLibrary OpenCudaLibrary(absl::string_view stem);

}  // namespace hone
