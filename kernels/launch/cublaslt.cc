#include "kernels/launch/cublaslt.h"

#include <algorithm>
#include <array>

#include "kernels/launch/call.h"
#include "kernels/launch/cublaslt_api.h"
#include "support/status.h"

namespace hone {
namespace {

static_assert(CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID + 1 == kCublasltAttributes.size());
static_assert(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE == kCublasltComputeTypeReduction);

constexpr int kMostAlgorithms = 16;

cudaDataType CudaType(DType type) {
  switch (type) {
    case DType::kBF16:
      return CUDA_R_16BF;
    case DType::kF16:
      return CUDA_R_16F;
    case DType::kF64:
      return CUDA_R_64F;
    default:
      return CUDA_R_32F;
  }
}

// A call in cuBLASLt's terms. Its fast kernels want column-major matrices, so a row-major D is
// computed as its transpose, B' * A', as PyTorch does.
struct Description {
  int left = kOperandA;
  int right = kOperandB;
  cublasComputeType_t compute_type = CUBLAS_COMPUTE_32F;
  cudaDataType scale_type = CUDA_R_32F;
  cublasLtMatmulDescOpaque_t operation{};
  std::array<cublasLtMatrixLayoutOpaque_t, 3> layouts{};  // By operand.
};

absl::Status DescribeLayout(const CublasltCall& call, int operand, cublasLtMatrixLayout_t layout) {
  const Matrix& matrix = call.matrices[operand];
  HONE_RETURN_IF_ERROR(HONE_CUBLASLT(cublasLtMatrixLayoutInit_internal, layout, sizeof *layout,
                                     CudaType(matrix.type), matrix.inner(), matrix.outer(),
                                     matrix.leading));
  if (call.batch == 1) return absl::OkStatus();
  const auto batch = static_cast<int32_t>(call.batch);
  HONE_RETURN_IF_ERROR(HONE_CUBLASLT(cublasLtMatrixLayoutSetAttribute, layout,
                                     CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch));
  const int64_t stride = call.tensors[operand].batch_stride;
  return HONE_CUBLASLT(cublasLtMatrixLayoutSetAttribute, layout,
                       CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride);
}

absl::Status Describe(const CublasltCall& call, Description& description) {
  const Matrix& d = call.matrices[kOperandD];
  if (!d.column_major) std::swap(description.left, description.right);
  if (d.type == DType::kF64) {
    description.compute_type = CUBLAS_COMPUTE_64F;
    description.scale_type = CUDA_R_64F;
  }
  HONE_RETURN_IF_ERROR(HONE_CUBLASLT(cublasLtMatmulDescInit_internal, &description.operation,
                                     sizeof description.operation, description.compute_type,
                                     description.scale_type));
  for (const auto& [attribute, operand] :
       {std::pair(CUBLASLT_MATMUL_DESC_TRANSA, description.left),
        std::pair(CUBLASLT_MATMUL_DESC_TRANSB, description.right)}) {
    const int32_t operation =
        call.matrices[operand].column_major == d.column_major ? CUBLAS_OP_N : CUBLAS_OP_T;
    HONE_RETURN_IF_ERROR(HONE_CUBLASLT(cublasLtMatmulDescSetAttribute, &description.operation,
                                       attribute, &operation, sizeof operation));
  }
  for (const int operand : {kOperandA, kOperandB, kOperandD}) {
    HONE_RETURN_IF_ERROR(DescribeLayout(call, operand, &description.layouts[operand]));
  }
  return absl::OkStatus();
}

absl::Status SetPreferences(const Problem& problem, uint64_t workspace_bytes,
                            cublasLtMatmulPreference_t preference) {
  absl::Status status =
      HONE_CUBLASLT(cublasLtMatmulPreferenceInit_internal, preference, sizeof *preference);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    status.Update(HONE_CUBLASLT(cublasLtMatmulPreferenceSetAttribute, preference, attribute, &value,
                                sizeof value));
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  for (const auto attribute :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    set(attribute, static_cast<uint32_t>(problem.align_bytes));
  }
  if (problem.numerics == Numerics::kReproducible) {
    set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, kCublasltComputeTypeReduction);
  }
  return status;
}

// Attributes pass through the low bytes of an int64_t: every host of CUDA's is little-endian.
absl::StatusOr<CublasltAlgorithm> ReadAttributes(const cublasLtMatmulAlgo_t& algo) {
  CublasltAlgorithm algorithm;
  for (size_t i = 0; i < kCublasltAttributes.size(); ++i) {
    const CublasltAttribute& attribute = kCublasltAttributes[i];
    int64_t value = 0;
    HONE_RETURN_IF_ERROR(HONE_CUBLASLT(cublasLtMatmulAlgoConfigGetAttribute, &algo,
                                       static_cast<cublasLtMatmulAlgoConfigAttributes_t>(i), &value,
                                       attribute.bytes, nullptr));
    algorithm[attribute.name] = value;
  }
  return algorithm;
}

absl::StatusOr<cublasLtMatmulAlgo_t> Rebuild(cublasLtHandle_t handle, const CublasltCall& call,
                                             const Description& description) {
  const auto value_of = [&call](const CublasltAttribute& attribute) {
    const auto found = call.attributes->find(attribute.name);
    return found == call.attributes->end() ? attribute.usual : found->second;
  };
  const auto type_of = [&call](int operand) { return CudaType(call.matrices[operand].type); };
  cublasLtMatmulAlgo_t algo{};
  HONE_RETURN_IF_ERROR(HONE_CUBLASLT(
      cublasLtMatmulAlgoInit, handle, description.compute_type, description.scale_type,
      type_of(description.left), type_of(description.right), type_of(kOperandD), type_of(kOperandD),
      static_cast<int>(value_of(kCublasltAttributes[CUBLASLT_ALGO_CONFIG_ID])), &algo));
  for (size_t i = CUBLASLT_ALGO_CONFIG_ID + 1; i < kCublasltAttributes.size(); ++i) {
    const int64_t value = value_of(kCublasltAttributes[i]);
    HONE_RETURN_IF_ERROR(HONE_CUBLASLT(cublasLtMatmulAlgoConfigSetAttribute, &algo,
                                       static_cast<cublasLtMatmulAlgoConfigAttributes_t>(i), &value,
                                       kCublasltAttributes[i].bytes));
  }
  return algo;
}

template <typename Scale>
const void* ScaleOf(bool one) {
  static constexpr std::array<Scale, 2> kScales = {0, 1};
  return &kScales[one ? 1 : 0];
}

}  // namespace

absl::StatusOr<std::unique_ptr<Cublaslt>> Cublaslt::Open() {
  HONE_RETURN_IF_ERROR(OpenCublasltLibrary());
  cublasLtHandle_t handle = nullptr;
  HONE_RETURN_IF_ERROR(HONE_CUBLASLT(cublasLtCreate, &handle));
  return std::unique_ptr<Cublaslt>(new Cublaslt(handle));
}

Cublaslt::~Cublaslt() { CublasltFunctions().cublasLtDestroy(handle_); }

absl::StatusOr<std::vector<CublasltAlgorithm>> Cublaslt::Algorithms(
    const Problem& problem, uint64_t workspace_bytes) const {
  std::vector<CublasltAlgorithm> algorithms;
  if (Flops(problem) == 0) return algorithms;
  const auto tensors = CallOf(problem, 0, 0, 0).tensors;
  Description description;
  HONE_RETURN_IF_ERROR(
      Describe({.matrices = {problem.a, problem.b, problem.d},
                .tensors = {tensors[kOperandA], tensors[kOperandB], tensors[kOperandD]},
                .batch = problem.batch},
               description));
  cublasLtMatmulPreferenceOpaque_t preference{};
  HONE_RETURN_IF_ERROR(SetPreferences(problem, workspace_bytes, &preference));
  std::array<cublasLtMatmulHeuristicResult_t, kMostAlgorithms> results{};
  int count = 0;
  auto& layouts = description.layouts;
  const absl::Status status =
      HONE_CUBLASLT(cublasLtMatmulAlgoGetHeuristic, handle_, &description.operation,
                    &layouts[description.left], &layouts[description.right], &layouts[kOperandD],
                    &layouts[kOperandD], &preference, kMostAlgorithms, results.data(), &count);
  if (absl::IsUnimplemented(status)) return algorithms;
  HONE_RETURN_IF_ERROR(status);
  for (int i = 0; i < count; ++i) {
    if (results[i].state != CUBLAS_STATUS_SUCCESS) continue;
    HONE_ASSIGN_OR_RETURN(CublasltAlgorithm algorithm, ReadAttributes(results[i].algo));
    if (std::ranges::count(algorithms, algorithm) == 0) algorithms.push_back(std::move(algorithm));
  }
  return algorithms;
}

absl::Status Cublaslt::Multiply(const CublasltCall& call, Stream stream) const {
  Description description;
  HONE_RETURN_IF_ERROR(Describe(call, description));
  HONE_ASSIGN_OR_RETURN(const cublasLtMatmulAlgo_t algo, Rebuild(handle_, call, description));
  const auto scale = description.scale_type == CUDA_R_64F ? ScaleOf<double> : ScaleOf<float>;
  const auto data = [&call](int operand) {
    return reinterpret_cast<void*>(call.tensors[operand].address);
  };
  auto& layouts = description.layouts;
  return HONE_CUBLASLT(cublasLtMatmul, handle_, &description.operation, scale(true),
                       data(description.left), &layouts[description.left], data(description.right),
                       &layouts[description.right], scale(false), data(kOperandD),
                       &layouts[kOperandD], data(kOperandD), &layouts[kOperandD], &algo,
                       reinterpret_cast<void*>(call.workspace), call.workspace_bytes,
                       static_cast<cudaStream_t>(stream));
}

}  // namespace hone
