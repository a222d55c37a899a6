// Makes test data, works out the right answer and compares with it, where the operands are.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/problem/problem.h"
#include "kernels/reference/evaluation.cuh"
#include "kernels/reference/product.cuh"
#include "kernels/reference/sweep.cuh"
#include "kernels/runtime/drivers/driver.h"

namespace hone {

// Its work is ordered with the driver's default stream. A check waits for its result.
class Reference {
 public:
  virtual ~Reference() = default;

  virtual absl::Status Multiply(const reference::Product& product) = 0;
  // Returns when it is done.
  virtual absl::Status Evaluate(const reference::Evaluation& evaluation) = 0;
  virtual absl::StatusOr<reference::Faults> Run(const reference::Sweep& sweep) = 0;
};

// Plain loops, for memory that the host can address.
std::unique_ptr<Reference> MakeHostReference();

using GpuCompiler = std::function<absl::StatusOr<std::string>(absl::string_view source)>;

// Each of these sources is compiled when it is first needed. The driver must outlive it.
absl::StatusOr<std::unique_ptr<Reference>> MakeGpuReference(Driver& driver, GpuCompiler compile);

inline constexpr absl::string_view kGpuProductSource =
    "#define HONE_REAL float\n#include \"kernels/reference/gpu_product.cuh\"\n";
inline constexpr absl::string_view kGpuWideProductSource =
    "#define HONE_REAL double\n#include \"kernels/reference/gpu_product.cuh\"\n";
inline constexpr absl::string_view kGpuSweepSource =
    "#include \"kernels/reference/gpu_sweep.cuh\"\n";
inline constexpr absl::string_view kGpuComparisonSource =
    "#define HONE_ONLY_COMPARES\n#include \"kernels/reference/gpu_sweep.cuh\"\n";
inline constexpr absl::string_view kGpuEvaluatorSource =
    "#include \"kernels/reference/gpu_evaluator.cuh\"\n";

reference::View ViewOf(const Matrix& matrix, int64_t batch, Address address);

// A matrix of the same sizes and order, with no padding.
Matrix PackedAs(DType type, Matrix matrix);

// How far an accumulator may be from the true sum on random data, as a share of the sum of |a * b|.
// docs/timing.md gives the reasons.
double Tolerance(const Problem& problem);

}  // namespace hone
