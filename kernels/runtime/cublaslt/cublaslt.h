// hone's problems and calls, put to cuBLASLt.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/problem/problem.h"
#include "kernels/runtime/cublaslt/cublaslt_algorithm.h"
#include "kernels/runtime/drivers/driver.h"

struct cublasLtContext;

namespace hone {

// A handle on the library. The CUDA context that it was opened in must be current in every call.
class Cublaslt {
 public:
  static absl::StatusOr<std::unique_ptr<Cublaslt>> Open();
  Cublaslt(const Cublaslt&) = delete;
  Cublaslt& operator=(const Cublaslt&) = delete;
  ~Cublaslt();

  // See CudaDriver::CublasltAlgorithms.
  absl::StatusOr<std::vector<CublasltAlgorithm>> Algorithms(const Problem& problem,
                                                            const CublasltCall& call) const;

  absl::Status Multiply(const CublasltCall& call, Stream stream) const;

 private:
  explicit Cublaslt(cublasLtContext* handle) : handle_(handle) {}

  cublasLtContext* handle_;
};

}  // namespace hone
