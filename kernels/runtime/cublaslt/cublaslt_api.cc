#include "kernels/runtime/cublaslt/cublaslt_api.h"

#include <string>

#include "kernels/runtime/drivers/cuda_driver.h"
#include "kernels/runtime/drivers/cuda_library.h"
#include "support/status.h"

namespace hone {
namespace {

CublasltApi cublaslt_api;

absl::Status Bind() {
  DynamicLibrary library = OpenCudaLibrary("libcublasLt");
#define HONE_BIND_CUBLASLT(function) HONE_BIND(library, cublaslt_api, function);
  HONE_CUBLASLT_FUNCTIONS(HONE_BIND_CUBLASLT)
#undef HONE_BIND_CUBLASLT
  return library.status();
}

}  // namespace

absl::Status OpenCublasltLibrary() {
  static const absl::Status status = Bind();
  return status;
}

const CublasltApi& CublasltFunctions() { return cublaslt_api; }

absl::Status CublasltStatus(cublasStatus_t result, const char* function) {
  if (result == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  const std::string message =
      absl::StrCat(function, ": ", CublasltFunctions().cublasLtGetStatusString(result));
  if (result == CUBLAS_STATUS_NOT_SUPPORTED) return absl::UnimplementedError(message);
  if (result == CUBLAS_STATUS_ALLOC_FAILED) return absl::ResourceExhaustedError(message);
  return absl::InternalError(message);
}

absl::StatusOr<std::string> CublasltVersion() {
  HONE_RETURN_IF_ERROR(OpenCublasltLibrary());
  const size_t version = CublasltFunctions().cublasLtGetVersion();
  return absl::StrCat("cuBLASLt ", version / 10000, ".", version / 100 % 100, ".", version % 100);
}

}  // namespace hone
