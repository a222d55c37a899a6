#include "kernels/families/tma/knobs.h"

#include <algorithm>
#include <numeric>

#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/tma/rules.h"
#include "kernels/families/tma/tensor_maps.h"

namespace hone {
namespace {

using epilogue::Axis;
using epilogue::Shape;

bool IsMatrixInput(const epilogue::Tensor& tensor) {
  return tensor.port.shape == Shape::kMatrix && !tensor.is_output();
}

// Its columns are contiguous, and a group's rows may start anywhere in them.
bool IsCutByGroups(const Problem& problem, const epilogue::Tensor& tensor) {
  return problem.is_grouped() && tensor.port.column_major;
}

bool CanStage(const Problem& problem, const epilogue::Tensor& tensor,
              const layout::StripLayout& strips) {
  const layout::StagingTile tile = strips.TileOf(tensor.port);
  const Matrix matrix = MatrixOf(problem, tensor);
  if (tile.element_bytes > 4 || !FitsABox(tile, problem.scatters) ||
      NeedsRepacking(problem, matrix) || IsCutByGroups(problem, tensor))
    return false;
  if (problem.scatters && (!strips.scatters || !tensor.is_output())) return false;
  if (tensor.is_output()) return matrix.inner() * tile.element_bytes % kTmaAlignmentBytes == 0;
  // A chunk is read once, as it lies, and from one period.
  return !tensor.full_width && !problem.epilogue->ReadsEarly(tensor.port.tensor) &&
         tensor.port.period % (strips.swapped ? layout::kStripRows : strips.store_tile) == 0;
}

void AddRowSum(const Problem& problem, const epilogue::Tensor& tensor,
               layout::StripLayout& strips) {
  constexpr int kRunBytes = layout::kRowSumRun * sizeof(float);
  ++strips.row_sums;
  if (tensor.port.type == DType::kF32 &&
      RowAlignmentBytes(problem, MatrixOf(problem, tensor)) >= kRunBytes) {
    strips.aligned_sums |= 1U << tensor.port.tensor;
  }
}

void AddMatrix(const Problem& problem, const epilogue::Tensor& tensor,
               layout::StripLayout& strips) {
  const layout::StagingTile tile = strips.TileOf(tensor.port);
  const unsigned bit = 1U << tensor.port.tensor;
  layout::StagingRing& ring = tensor.is_output() ? strips.stores : strips.loads;
  if (ring.buffers > 0 && (tensor.port.tensor == 0 || CanStage(problem, tensor, strips))) {
    ring.tensors |= bit;
    ring.tile_bytes = std::max(ring.tile_bytes, tile.Bytes());
  } else if (tensor.is_output() && !tile.transposed && !IsCutByGroups(problem, tensor) &&
             RowAlignmentBytes(problem, MatrixOf(problem, tensor)) >= 2 * tile.element_bytes) {
    strips.paired |= bit;
  }
}

// The widest chunk that divides the tile and suits the type of every matrix.
int UsualChunkColumns(const Problem& problem, const layout::StripLayout& strips) {
  int element_bytes = 2;
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    if (tensor.port.shape != Shape::kMatrix || tensor.port.column_major != strips.swapped) continue;
    element_bytes = std::max(element_bytes, std::min(SizeBytes(tensor.port.type), 4));
  }
  // Every further matrix in a chunk takes registers and shared memory.
  const auto is_matrix = [](const epilogue::Tensor& tensor) {
    return tensor.port.shape == Shape::kMatrix;
  };
  if (std::ranges::count_if(problem.epilogue->tensors, is_matrix) > 1) element_bytes = 4;
  // So do an activation's temporaries, which would spill beside so many accumulators.
  if (strips.strips * strips.columns >= 384 && EpilogueInstructions(problem) >= 8)
    element_bytes = 4;
  return std::gcd(strips.columns, kWidestSwizzleBytes / element_bytes);
}

// Whether it has reductions into [m], [n] or [].
bool ReducesAcrossTiles(const Problem& problem) {
  return std::ranges::any_of(problem.epilogue->tensors, [](const epilogue::Tensor& tensor) {
    return tensor.is_reduction() && tensor.port.shape != Shape::kBlocks;
  });
}

bool InferStaged(const Problem& problem, const TmaSettings& settings, bool pays,
                 const layout::StripLayout& strips) {
  if (settings.IsGiven(strips.store_tile) || strips.stores.buffers > 0 || strips.loads.buffers > 0)
    return true;
  layout::StripLayout usual = strips;
  usual.store_tile = UsualChunkColumns(problem, strips);
  return pays && CheckTmaStores(problem, usual).ok();
}

}  // namespace

KnobTable StripKnobs(const Problem& problem, TmaSettings& settings, layout::TmaBlock& block) {
  const bool staged = settings.store == Store::kStaged;
  return {
      {"store", HONE_MEMBERS(settings.store), Texts({"direct", "staged"}),
       "store D from registers, or through shared memory and TMA", kFollows, 0.006},
      {"store_tile", HONE_MEMBERS(block.strips.store_tile), OneOf({8, 16, 32, 64}),
       "columns of a warp's staging tile", kFollows, 0.002, /*offered=*/true, /*matters=*/staged},
      {"store_buffers", HONE_MEMBERS(block.strips.stores.buffers), OneOf({1, 2, 4}),
       "staging tiles for each warp", kFollows, 0.002, /*offered=*/true, /*matters=*/staged},
      {"load_buffers", HONE_MEMBERS(block.strips.loads.buffers), OneOf({0, 1, 2, 3, 4, 8}),
       "chunks of matrix inputs that TMA loads ahead for each warp", kFollows, 0.03,
       /*offered=*/HasMatrixInputs(problem)},
      {"reduce", HONE_MEMBERS(block.strips.reduce), Texts({"parts", "atomic"}),
       "combine the tiles' results in a later step, or by atomics", kFree, 0.05,
       /*offered=*/ReducesAcrossTiles(problem)},
  };
}

int RowSpan(const Problem& problem, const layout::TmaBlock& block) {
  // A consumer fetches widened weights itself, so its own rows can hold both members of each pair.
  const int of_pairs = block.Widens() ? block.strips.strips * layout::kSlabRows : block.tile_rows;
  return std::max({ColumnsPerOutput(problem) * ColumnSpan(problem),
                   block.PairsRows() ? of_pairs : 0, layout::kStripRows});
}

void DescribeOperands(const Problem& problem, layout::TmaBlock& block) {
  block.left_mn_major = block.swap_ab ? !problem.b.column_major : problem.a.column_major;
  block.right_mn_major = block.swap_ab ? problem.a.column_major : !problem.b.column_major;
  block.pairing = problem.epilogue->pairing;
  block.left_bits = ValueBits(block.swap_ab ? problem.b.type : problem.a.type);
  block.right_bits = ValueBits(block.swap_ab ? problem.a.type : problem.b.type);
  block.interleaved = problem.interleaved;
  block.max_groups = static_cast<int>(RoundUp(problem.groups, layout::kWarpThreads));
  block.gathers = problem.gathers;
  block.parts_of_b = std::max(static_cast<int>(problem.parts.size()), 1);
}

void LayOutStrips(const Problem& problem, TmaSettings& settings, bool pays,
                  layout::TmaBlock& block) {
  layout::StripLayout& strips = block.strips;
  strips.columns = block.OutputColumns();
  strips.rows = std::min(block.tile_rows, layout::kStripRows);
  strips.swapped = block.swap_ab;
  if (strips.swapped && JoinsColumns(problem)) {
    strips.span_rows = RowSpan(problem, block);
    strips.second_rows = block.PairsRows() ? strips.span_rows / 2 : problem.epilogue->partner;
    strips.block_rows = WidestBlock(problem);
  }
  if (!settings.IsGiven(settings.store) && InferStaged(problem, settings, pays, strips))
    settings.store = Store::kStaged;
  if (settings.store == Store::kStaged) {
    settings.Infer(strips.store_tile, UsualChunkColumns(problem, strips));
    settings.Infer(strips.stores.buffers, 1);
    settings.Infer(strips.loads.buffers, 2);
  } else {
    strips.store_tile = layout::kGroupColumns;
    strips.stores = {};
  }
  strips.span_columns = std::max(strips.store_tile, strips.swapped ? 1 : WidestBlock(problem));
  const epilogue::Graph& graph = *problem.epilogue;
  for (const epilogue::Tensor& tensor : graph.tensors) {
    const Axis axis = AxisOf(tensor.port, strips.swapped);
    if (tensor.port.shape == Shape::kMatrix) AddMatrix(problem, tensor, strips);
    if (tensor.port.IsRowSum()) AddRowSum(problem, tensor, strips);
    if (tensor.is_reduction() && axis == Axis::kColumns) ++strips.column_reductions;
    if (tensor.is_reduction() && axis == Axis::kNeither) ++strips.scalar_reductions;
  }
  for (const epilogue::Node& node : graph.nodes) {
    if (node.op != epilogue::Op::kInput) continue;
    if (AxisOf(graph.tensors[node.tensor].port, strips.swapped) == Axis::kColumns)
      ++strips.column_vectors;
  }
  if (strips.loads.tensors == 0) strips.loads = {};
}

bool HasMatrixInputs(const Problem& problem) {
  return std::ranges::any_of(problem.epilogue->tensors, IsMatrixInput);
}

int EpilogueRegisters(const Problem& problem, const layout::StripLayout& strips) {
  int registers = strips.column_vectors * DivideUp(strips.columns, layout::kWarpThreads);
  for (const epilogue::Tensor& tensor : std::span(problem.epilogue->tensors).subspan(1)) {
    if (tensor.port.IsRowSum()) {
      // Each row has an address and a total, beside its terms in flight.
      registers += strips.RowSumsOfLane() * (3 + strips.RunsOfRowSum() * layout::kRowSumRun);
    } else if (tensor.port.shape == Shape::kBlocks && strips.swapped) {
      registers +=
          strips.strips * strips.columns / (tensor.port.block_columns < layout::kStripRows ? 2 : 4);
    } else if (tensor.port.shape == Shape::kBlocks) {
      registers +=
          2 * strips.span_columns / std::max(tensor.port.block_columns, layout::kGroupColumns);
    } else {
      registers += AxisOf(tensor.port, strips.swapped) == Axis::kRows ? 2 * strips.strips : 2;
    }
  }
  return registers;
}

}  // namespace hone
