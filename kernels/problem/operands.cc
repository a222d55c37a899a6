// The sizes of a problem's tensors.
#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_join.h"
#include "kernels/problem/moe.h"
#include "kernels/problem/problem.h"
#include "kernels/problem/routing.h"
#include "support/arithmetic.h"

namespace hone {

namespace {

constexpr int kOperandOfB = 1;

Matrix Packed(Matrix matrix) {
  matrix.leading = std::max<int64_t>(matrix.inner(), 1);
  return matrix;
}

OperandSpec TiledScalesOf(const Problem& problem, const char* name, int64_t lines, int64_t batch) {
  using layout::TiledScales;
  const layout::ScaleGrid grid = problem.grids().a;
  const TiledScales band = {TiledScales::kTileLines, DivideUp(problem.k(), grid.depth)};
  return {.name = name,
          .matrix = Packed({grid.type, DivideUp(lines, TiledScales::kTileLines), band.Bytes()}),
          .batch = batch,
          .is_tiled = true};
}

void AddScales(const Problem& problem, std::vector<OperandSpec>& operands) {
  if (IsBlockScaled(problem.a.type)) {
    operands.push_back(TiledScalesOf(problem, kScaleOfA, problem.a.rows, problem.batch));
    operands.push_back(TiledScalesOf(problem, kScaleOfB, problem.n(), problem.matrices()));
    return;
  }
  const layout::ScaleGrids grids = problem.grids();
  const auto blocks_of_k = [&problem](const layout::ScaleGrid& grid) {
    return grid.depth == 0 ? 1 : DivideUp(problem.k(), grid.depth);
  };
  const auto add_of_b = [&](const char* name, const layout::ScaleGrid& grid) {
    if (!grid.Exists()) return;
    const int64_t columns = DivideUp(problem.n(), grid.lines * ValuesInElement(grid.type));
    operands.push_back({name, Packed({grid.type, blocks_of_k(grid), columns, grid.k_contiguous}),
                        problem.matrices()});
  };
  if (grids.a.Exists()) {
    operands.push_back({kScaleOfA,
                        Packed({DType::kF32, problem.a.rows, blocks_of_k(grids.a), true}),
                        problem.batch});
  }
  add_of_b(kScaleOfB, grids.b);
  add_of_b(kZeroOfB, grids.zero);
}

void AddIndices(const Problem& problem, std::vector<OperandSpec>& operands) {
  if (problem.is_grouped())
    operands.push_back({kGroupEnds, Packed({DType::kS32, 1, problem.groups})});
  if (problem.gathers) operands.push_back({kRowsOfA, Packed({DType::kS32, 1, problem.m()})});
  if (problem.scatters) operands.push_back({kRowsOfD, Packed({DType::kS32, 1, problem.m()})});
}

int64_t BatchOf(const Problem& problem, const epilogue::Tensor& tensor) {
  return tensor.port.per_batch ? problem.matrices() : 1;
}

}  // namespace

Matrix MatrixOf(const Problem& problem, const epilogue::Tensor& tensor) {
  const epilogue::Port& port = tensor.port;
  if (port.tensor == 0) return problem.d;
  const int64_t height = port.row_map == epilogue::RowMap::kOfA ? problem.a.rows : problem.m();
  const int64_t width = tensor.full_width ? problem.n() : problem.d.columns;
  if (port.IsRowSum()) return Packed({port.type, height, DivideUp(problem.k(), port.block_depth)});
  if (port.period > 0)
    return Packed({port.type, port.HasRows() ? height : 1, port.period, port.column_major});
  Matrix matrix = {.type = port.type,
                   .rows = port.HasRows() ? height : 1,
                   .columns = port.HasColumns() ? DivideUp(width, port.block_columns) : 1,
                   .column_major = port.column_major || port.shape == epilogue::Shape::kPerRow,
                   .leading = problem.d.leading};
  const bool could_be_d =
      tensor.name == "C" && matrix == problem.d && port.shape == epilogue::Shape::kMatrix;
  return could_be_d ? matrix : Packed(matrix);
}

std::vector<PartOfB> PartsOfB(const Problem& problem) {
  if (!problem.has_parts()) return {{kOperandOfB, 0, problem.b}};
  // A problem with parts has no scales or indices, so they follow the epilogue's tensors.
  int next_operand = kOperandOfB + 1 + static_cast<int>(problem.epilogue->tensors.size());
  std::vector<PartOfB> parts;
  int64_t first = 0;
  for (const int64_t width : problem.parts) {
    Matrix matrix = problem.b;
    matrix.columns = width;
    parts.push_back({parts.empty() ? kOperandOfB : next_operand++, first,
                     matrix.column_major ? matrix : Packed(matrix)});
    first += width;
  }
  return parts;
}

std::string PartsText(const Problem& problem) { return absl::StrJoin(problem.parts, ","); }

std::vector<OperandSpec> OperandsOf(const Problem& problem) {
  if (problem.is_moe()) return OperandsOfMoe(problem);
  const std::vector<PartOfB> parts = PartsOfB(problem);
  std::vector<OperandSpec> operands = {{"A", problem.a, problem.batch},
                                       {"B", parts[0].matrix, problem.matrices()}};
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    operands.push_back({.name = tensor.name,
                        .matrix = MatrixOf(problem, tensor),
                        .batch = BatchOf(problem, tensor),
                        .is_output = tensor.is_output()});
  }
  AddScales(problem, operands);
  AddIndices(problem, operands);
  for (size_t i = 1; i < parts.size(); ++i) operands.push_back({kPartsOfB.at(i), parts[i].matrix});
  for (OperandSpec& operand : operands) {
    operand.align_bytes = std::max(problem.align_bytes, SizeBytes(operand.matrix.type));
    operand.is_output |= problem.scaling.finds_scales_of_a() && operand.name == kScaleOfA;
  }
  return operands;
}

int OperandIndex(const Problem& problem, absl::string_view name) {
  const std::vector<OperandSpec> operands = OperandsOf(problem);
  const auto found = std::ranges::find(operands, name, &OperandSpec::name);
  return found == operands.end() ? 0 : static_cast<int>(found - operands.begin());
}

double Flops(const Problem& problem) {
  if (problem.is_moe())
    return Flops(AsStated(UpOf(problem), problem)) + Flops(AsStated(DownOf(problem), problem));
  return 2.0 * static_cast<double>(problem.m() * problem.n() * problem.batch) *
         static_cast<double>(problem.k());
}

int64_t UsedMatrices(const Problem& problem) {
  if (!problem.is_grouped()) return problem.batch;
  if (!problem.is_moe() && problem.in_moe.ends.empty())
    return std::min(problem.groups, problem.m());
  // The empty groups are the last.
  const std::vector<int32_t> ends = StatedEnds(problem);
  return ends.back() == 0 ? 0 : std::ranges::find(ends, ends.back()) - ends.begin() + 1;
}

double TrafficBytes(const Problem& problem) {
  const auto bytes_of = [](const Matrix& each) {
    return each.rows * each.columns * SizeBytes(each.type);
  };
  const int64_t used_of_b = UsedMatrices(problem);
  if (problem.is_moe()) {
    int64_t bytes = 0;
    for (const OperandSpec& each : OperandsOf(problem))
      bytes += bytes_of(each.matrix) * std::min(each.batch, used_of_b);
    return static_cast<double>(bytes);
  }
  int64_t bytes = bytes_of(problem.a) * problem.batch + bytes_of(problem.b) * used_of_b;
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    bytes += bytes_of(MatrixOf(problem, tensor)) * BatchOf(problem, tensor);
  }
  std::vector<OperandSpec> scales;
  AddScales(problem, scales);
  for (const OperandSpec& each : scales)
    bytes += bytes_of(each.matrix) * std::min(each.batch, used_of_b);
  return static_cast<double>(bytes);
}

double RooflineUs(const Problem& problem) {
  constexpr double kLaunchUs = 2;
  constexpr double kBytesPerUs = 2.5e6;
  constexpr double kTensorFlopsPerUs = 6e8;
  constexpr double kPlainFlopsPerUs = 5e7;
  const bool is_plain_fma = problem.a.type == DType::kF32 || problem.a.type == DType::kF64;
  const int bits = ValueBits(problem.scaling.quantises_a ? problem.b.type : problem.a.type);
  const double flops_per_us = is_plain_fma ? kPlainFlopsPerUs : kTensorFlopsPerUs * 16 / bits;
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
