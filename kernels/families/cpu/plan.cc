// How a config divides a problem, and the steps of a call.
#include <numeric>

#include "absl/strings/str_cat.h"
#include "kernels/families/common/operand_plan.h"
#include "kernels/families/common/tile_order.h"
#include "kernels/families/cpu/family.h"

namespace hone::cpu {

BlockSizes Settings::Block() const {
  return {.outer_lines = RoundUp(tile[swapped ? 1 : 0], height),
          .inner_lines = RoundUp(tile[swapped ? 0 : 1], std::lcm(width(), block_columns)),
          .depth = tile[2]};
}

int64_t Blocks(const Problem& problem, const Settings& settings) {
  const BlockSizes block = settings.Block();
  return TilesOfRows(problem, settings.swapped ? block.inner_lines : block.outer_lines) *
         DivideUp(problem.d.columns, settings.swapped ? block.outer_lines : block.inner_lines);
}

PlanDraft MakePlan(const Problem& problem, const Target& /*target*/, const Settings& settings) {
  const BlockSizes block = settings.Block();
  const bool swapped = settings.swapped;
  const PartCounts tiles = PartsOfTiles(problem, swapped, block.outer_lines, block.inner_lines);
  PlanDraft draft(problem);
  const EpiloguePlan epilogue(draft, problem, swapped, tiles);
  const Arguments params = draft.AddKernel(
      {.name = "hone_cpu",
       .type = "cpu::Kernel<Spec>",
       .blocks = tiles.of_scalar * Products(problem),
       .shared_bytes = block.End(settings.height, Parts(problem)) * settings.sum_bytes});
  params.Tensor("a", kOperandA);
  int index = 0;
  for (const PartOfB& part : PartsOfB(problem)) {
    const Arguments b = params.Struct(absl::StrCat("b[", index++, "]"));
    b.Tensor("tensor", part.operand);
    b.I32("first", part.first);
    b.I32("columns", problem.has_parts() ? part.matrix.columns : plan::N());
  }
  AddScales(params.Struct("scales"), problem);
  epilogue.AddArguments(params);
  params.I32("k", plan::K());
  params.I32("block.outer_lines", block.outer_lines);
  params.I32("block.inner_lines", block.inner_lines);
  params.I32("block.depth", block.depth);
  params.I32("outer_tiles", tiles.of_columns);
  epilogue.AddFinishingSteps();
  return draft;
}

}  // namespace hone::cpu
