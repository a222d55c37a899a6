#include "kernels/families/tma/plan.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/common/knob_table.h"
#include "kernels/families/tma/rules.h"
#include "kernels/families/tma/tensor_maps.h"

namespace hone {
namespace {

std::string SourceOf(const layout::StripLayout& strips) {
  return ConstantSource(
      "layout::StripLayout", "strips",
      Assignments(HONE_MEMBERS(strips.warps, strips.strips, strips.columns, strips.chunk_columns,
                               strips.span_columns, strips.swapped, strips.stores.buffers,
                               strips.stores.tensors, strips.stores.tile_bytes,
                               strips.loads.buffers, strips.loads.tensors, strips.loads.tile_bytes,
                               strips.paired, strips.column_vectors, strips.column_reductions,
                               strips.scalar_reductions, strips.atomic, strips.scatters)));
}

Problem WithBitsOfD(Problem problem) {
  epilogue::Graph graph = *problem.epilogue;
  graph.precision = epilogue::Precision::kSingle;
  graph.tensors[0].port.type = DType::kF32;
  problem.epilogue = SharedGraph(std::move(graph));
  return problem;
}

void AddStagedTensors(v1::Plan& plan, v1::KernelStep& step, const Problem& problem,
                      const layout::StripLayout& strips, const layout::StagingRing& ring) {
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    if (!ring.Has(tensor.port.tensor)) continue;
    const int operand = kOperandD + tensor.port.tensor;
    const View view = ViewOf(problem, operand);
    plan::RequireRowAlignment(plan, operand, kTmaAlignmentBytes);
    RequireShortBatches(plan, operand, view);
    if (tensor.is_output()) {
      plan::Require(plan, plan::IsMultiple(view.inner * view.element_bytes, kTmaAlignmentBytes),
                    absl::StrCat("the contiguous dimension of ", tensor.name, " is a multiple of ",
                                 kTmaAlignmentBytes, " bytes"));
    }
    const layout::StagingTile tile = strips.TileOf(tensor.port);
    AddTensorMap(step, view,
                 {.inner = tile.BoxInner(),
                  .outer = tile.BoxOuter(),
                  .swizzle_bytes = tile.SwizzleBytes(),
                  .by_rows = strips.scatters});
  }
}

}  // namespace

std::string StripKernelSource(absl::string_view header, const Problem& problem,
                              const Target& target, const layout::StripLayout& strips,
                              absl::string_view block_type, absl::string_view assignments) {
  const std::string block = ConstantSource(
      block_type, "block",
      absl::StrCat(assignments,
                   "    block.pairing = Epilogue::kPairing;\n    block.strips = kStrips;\n"));
  // Whole s32 sums get the epilogue of an f32, which keeps their bits.
  const bool stores_bits = StoresWholeSums(problem);
  return absl::Substitute(R"(#include "$0"
$1
namespace hone::device {

struct Config {
  using Left = $2;
  using Right = $3;
  using Epilogue = device::Epilogue;
  static constexpr bool kStoresBits = $4;
  static constexpr auto kStrips = $5;
  static constexpr auto kBlock = $6;
};

)",
                          header,
                          EpilogueSource(stores_bits ? WithBitsOfD(problem) : problem, target),
                          SourceName(strips.swapped ? problem.b.type : problem.a.type),
                          SourceName(strips.swapped ? problem.a.type : problem.b.type), stores_bits,
                          SourceOf(strips), block);
}

void AddStripTensors(v1::Plan& plan, v1::KernelStep& step, const Problem& problem,
                     const layout::StripLayout& strips) {
  AddStagedTensors(plan, step, problem, strips, strips.stores);
  AddStagedTensors(plan, step, problem, strips, strips.loads);
  for (const epilogue::Port& port : PortsOf(*problem.epilogue).outputs) {
    if ((strips.paired >> port.tensor & 1) == 0) continue;
    plan::RequireRowAlignment(plan, kOperandD + port.tensor, 2 * SizeBytes(port.type));
  }
}

}  // namespace hone
