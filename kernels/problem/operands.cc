// The sizes of a problem's tensors.
#include <algorithm>
#include <numeric>

#include "kernels/problem/problem.h"
#include "support/arithmetic.h"

namespace hone {

Matrix MatrixOf(const Problem& problem, const epilogue::Tensor& tensor) {
  const epilogue::Port& port = tensor.port;
  if (port.tensor == 0) return problem.d;
  const int64_t width = tensor.full_width ? problem.n() : problem.d.columns;
  Matrix matrix = {.type = port.type,
                   .rows = port.HasRows() ? problem.m() : 1,
                   .columns = port.HasColumns() ? DivideUp(width, port.block_columns) : 1,
                   .column_major = port.column_major || port.shape == epilogue::Shape::kPerRow,
                   .leading = problem.d.leading};
  if (tensor.name != "C" || matrix != problem.d || port.shape != epilogue::Shape::kMatrix) {
    matrix.leading = std::max<int64_t>(matrix.inner(), 1);
  }
  return matrix;
}

std::vector<OperandSpec> OperandsOf(const Problem& problem) {
  std::vector<OperandSpec> operands = {{"A", problem.a, problem.batch},
                                       {"B", problem.b, problem.batch}};
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    operands.push_back({.name = tensor.name,
                        .matrix = MatrixOf(problem, tensor),
                        .batch = tensor.port.per_batch ? problem.batch : 1,
                        .is_output = tensor.is_output()});
  }
  for (OperandSpec& operand : operands) {
    operand.align_bytes = std::max(problem.align_bytes, SizeBytes(operand.matrix.type));
  }
  return operands;
}

double Flops(const Problem& problem) {
  return 2.0 * static_cast<double>(problem.m() * problem.n() * problem.batch) *
         static_cast<double>(problem.k());
}

double TrafficBytes(const Problem& problem) {
  const auto bytes_of = [](const Matrix& each) {
    return each.rows * each.columns * SizeBytes(each.type);
  };
  int64_t bytes = (bytes_of(problem.a) + bytes_of(problem.b)) * problem.batch;
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    bytes += bytes_of(MatrixOf(problem, tensor)) * (tensor.port.per_batch ? problem.batch : 1);
  }
  return static_cast<double>(bytes);
}

double RooflineUs(const Problem& problem) {
  constexpr double kLaunchUs = 2;
  constexpr double kBytesPerUs = 2.5e6;
  constexpr double kTensorFlopsPerUs = 6e8;
  constexpr double kPlainFlopsPerUs = 5e7;
  const double flops_per_us = SizeBytes(problem.a.type) <= 2 ? kTensorFlopsPerUs : kPlainFlopsPerUs;
  return kLaunchUs + std::max(Flops(problem) / flops_per_us, TrafficBytes(problem) / kBytesPerUs);
}

int64_t SpanBytes(const Problem& problem) {
  int64_t bytes = 0;
  for (const OperandSpec& operand : OperandsOf(problem))
    bytes += operand.matrix.SpanBytes(operand.batch);
  return bytes;
}

int RowAlignmentBytes(const Problem& problem, const Matrix& matrix) {
  const int element_bytes = SizeBytes(matrix.type);
  return static_cast<int>(
      std::gcd(std::max(problem.align_bytes, element_bytes), matrix.leading * element_bytes));
}

}  // namespace hone
