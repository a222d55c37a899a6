#include "kernels/families/sm90/strips.h"

#include <algorithm>
#include <numeric>

#include "kernels/families/epilogue_plan.h"
#include "kernels/families/sm90/rules.h"

namespace hone::sm90 {
namespace {

using epilogue::Axis;
using epilogue::Shape;
using epilogue::Tensor;

bool IsMatrixInput(const Tensor& tensor) {
  return tensor.port.shape == Shape::kMatrix && !tensor.is_output();
}

bool CanStage(const Problem& problem, const Tensor& tensor, const layout::StagingTile& tile) {
  const Matrix matrix = MatrixOf(problem, tensor);
  if (problem.scatters || tile.element_bytes > 4 || !FitsASwizzle(tile) ||
      NeedsRepacking(problem, matrix))
    return false;
  // A chunk is read once, and as it lies.
  if (!tensor.is_output()) return !tensor.full_width && problem.epilogue->phases == 1;
  return matrix.inner() * tile.element_bytes % kTmaAlignmentBytes == 0;
}

void AddMatrix(const Problem& problem, const Tensor& tensor, layout::StripLayout& strips) {
  const layout::StagingTile tile = strips.TileOf(tensor.port);
  const unsigned bit = 1U << tensor.port.tensor;
  layout::StagingRing& ring = tensor.is_output() ? strips.stores : strips.loads;
  if (ring.buffers > 0 && (tensor.port.tensor == 0 || CanStage(problem, tensor, tile))) {
    ring.tensors |= bit;
    ring.tile_bytes = std::max(ring.tile_bytes, tile.Bytes());
  } else if (tensor.is_output() && !tile.transposed &&
             RowAlignmentBytes(problem, MatrixOf(problem, tensor)) >= 2 * tile.element_bytes) {
    strips.paired |= bit;
  }
}

}  // namespace

layout::StripLayout LayOutStrips(const Problem& problem, const layout::Sm90Block& block,
                                 const StripKnobs& knobs) {
  const epilogue::Graph& graph = *problem.epilogue;
  layout::StripLayout strips = {.warps = block.ConsumerWarps(),
                                .strips = block.SlabsPerConsumer(),
                                .columns = block.OutputColumns(),
                                .chunk_columns = knobs.chunk_columns,
                                .span_columns = std::max(knobs.chunk_columns, WidestBlock(problem)),
                                .swapped = block.swapped,
                                .stores = {knobs.store_buffers},
                                .loads = {knobs.load_buffers},
                                .atomic = knobs.atomic};
  for (const Tensor& tensor : graph.tensors) {
    const Axis axis = AxisOf(tensor.port, block.swapped);
    if (tensor.port.shape == Shape::kMatrix) AddMatrix(problem, tensor, strips);
    if (tensor.is_reduction() && axis == Axis::kColumns) ++strips.column_reductions;
    if (tensor.is_reduction() && axis == Axis::kNeither) ++strips.scalar_reductions;
  }
  for (const epilogue::Node& node : graph.nodes) {
    if (node.op != epilogue::Op::kInput) continue;
    if (AxisOf(graph.tensors[node.tensor].port, block.swapped) == Axis::kColumns)
      ++strips.column_vectors;
  }
  if (strips.loads.tensors == 0) strips.loads = {};
  return strips;
}

int UsualChunkColumns(const Problem& problem, const layout::Sm90Block& block) {
  int element_bytes = 2;
  for (const Tensor& tensor : problem.epilogue->tensors) {
    if (tensor.port.shape != Shape::kMatrix || tensor.port.column_major != block.swapped) continue;
    element_bytes = std::max(element_bytes, std::min(SizeBytes(tensor.port.type), 4));
  }
  // Every further matrix in a chunk takes registers and shared memory.
  const auto is_matrix = [](const Tensor& tensor) { return tensor.port.shape == Shape::kMatrix; };
  if (std::ranges::count_if(problem.epilogue->tensors, is_matrix) > 1) element_bytes = 4;
  return std::gcd(block.OutputColumns(), kWidestSwizzleBytes / element_bytes);
}

bool HasMatrixInputs(const Problem& problem) {
  return std::ranges::any_of(problem.epilogue->tensors, IsMatrixInput);
}

bool ReducesAcrossTiles(const Problem& problem) {
  return std::ranges::any_of(problem.epilogue->tensors, [](const Tensor& tensor) {
    return tensor.is_reduction() && tensor.port.shape != Shape::kBlocks;
  });
}

int EpilogueRegisters(const Problem& problem, const layout::StripLayout& strips) {
  int registers = strips.column_vectors * DivideUp(strips.columns, layout::kWarpThreads);
  for (const Tensor& tensor : std::span(problem.epilogue->tensors).subspan(1)) {
    if (tensor.port.shape == Shape::kBlocks) {
      registers +=
          2 * strips.span_columns / std::max(tensor.port.block_columns, layout::kGroupColumns);
    } else {
      registers += AxisOf(tensor.port, strips.swapped) == Axis::kRows ? 2 * strips.strips : 2;
    }
  }
  return registers;
}

}  // namespace hone::sm90
