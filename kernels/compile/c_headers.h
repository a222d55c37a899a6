#pragma once

#include <span>

#include "kernels/embedded_files.h"

namespace hone {

// What NVRTC gets for the C headers that CUDA sources often include. It cannot compile the host's,
// and has their functions built in.
std::span<const EmbeddedFile> CHeaders();

}  // namespace hone
