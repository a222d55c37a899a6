// The steps of a call.
#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/common/operand_plan.h"
#include "kernels/families/simt/family.h"

namespace hone::simt {

PlanDraft MakePlan(const Problem& problem, const Target& target, const Settings& settings) {
  const BlockLayout block = settings.Block();
  const PartCounts tiles =
      PartsOfTiles(problem, settings.swapped, block.outer.lines, block.inner.lines);
  const plan::Value blocks = tiles.of_scalar * Products(problem);
  PlanDraft draft(problem);
  plan::Require(draft.plan, plan::AtMost(blocks, kMaxBlocks), "D has fewer than 2^31 tiles");
  if (CopiesFromMidRow(problem)) {
    plan::Require(draft.plan, plan::IsMultiple(plan::N(), int64_t{2} * settings.b.copy_elements),
                  "each half of N holds whole copies");
  }
  for (const int operand : {kOperandA, kOperandB, kOperandD}) {
    if (operand != kOperandB || !problem.has_parts())
      plan::RequireRowAlignment(draft.plan, operand, settings.copy_bytes[operand]);
  }
  const View b = problem.has_parts() ? AlignedView(draft, problem, target, kOperandB)
                                     : ViewOf(problem, kOperandB);
  const EpiloguePlan epilogue(draft, problem, settings.swapped, tiles);
  const Arguments params = draft.AddKernel({.name = "hone_simt",
                                            .type = "SimtKernel<Spec>",
                                            .blocks = blocks,
                                            .threads = block.Threads(),
                                            .shared_bytes = block.SharedBytes()});
  params.Tensor("a", kOperandA);
  params.Tensor("b", {b.address, b.leading, b.batch_stride});
  AddScales(params.Struct("scales"), problem);
  epilogue.AddArguments(params);
  params.I32("k", plan::K());
  AddTileGrid(params.Struct("grid"), problem, settings.order, settings.a.lines, settings.b.lines);
  epilogue.AddFinishingSteps();
  return draft;
}

}  // namespace hone::simt
