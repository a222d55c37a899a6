// Takes the place of NVRTC in a build without the CUDA toolkit.
#include "absl/strings/str_cat.h"
#include "kernels/compile/compilers.h"

namespace hone {

absl::StatusOr<worker::CompileReply> CompileForGpu(const worker::CompileRequest& request) {
  return absl::FailedPreconditionError(
      absl::StrCat("cannot compile for ", request.arch(),
                   ": hone was built without CUDA; install the CUDA toolkit, 12.8 or later, and "
                   "build hone again"));
}

std::string GpuCompilerVersion() { return ""; }

}  // namespace hone
