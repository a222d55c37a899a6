#include "kernels/runtime/drivers/cuda_api.h"

#include <string>

#include "support/dynamic_library.h"
#include "support/status.h"

namespace hone {
namespace {

CudaApi cuda_api;

absl::Status BindAndInitialize() {
  DynamicLibrary library("libcuda.so.1");
  HONE_RETURN_IF_ERROR(WithContext(library.status(), "no NVIDIA driver"));
#define HONE_BIND_CUDA(function) HONE_BIND(library, cuda_api, function);
  HONE_CUDA_FUNCTIONS(HONE_BIND_CUDA)
#undef HONE_BIND_CUDA
  HONE_RETURN_IF_ERROR(WithContext(library.status(), "hone needs a driver for CUDA 12.8 or later"));
  const absl::Status status = HONE_CUDA(cuInit, 0);
  return status.ok() ? status : absl::UnavailableError(status.message());
}

}  // namespace

absl::Status OpenCuda() {
  static const absl::Status status = BindAndInitialize();
  return status;
}

const CudaApi& Cuda() { return cuda_api; }

absl::Status CudaStatus(CUresult result, const char* function) {
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  const char* name = nullptr;
  const char* text = nullptr;
  Cuda().cuGetErrorName(result, &name);
  Cuda().cuGetErrorString(result, &text);
  const std::string message =
      name != nullptr && text != nullptr
          ? absl::StrCat(function, ": ", text, " (", name, ")")
          : absl::StrCat(function, ": CUDA error ", static_cast<int>(result));
  return result == CUDA_ERROR_OUT_OF_MEMORY ? absl::ResourceExhaustedError(message)
                                            : absl::InternalError(message);
}

}  // namespace hone
