// The steps of a call.
#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/common/operand_plan.h"
#include "kernels/families/sm80/family.h"
#include "kernels/runtime/plan/call.h"

namespace hone::sm80 {
namespace {

using layout::Sm80Block;

// With its strides in bytes.
View InputView(PlanDraft& draft, const Problem& problem, const Target& target, int operand) {
  View view = AlignedView(draft, problem, target, operand);
  view.leading = view.leading * view.element_bytes;
  view.batch_stride = view.batch_stride * view.element_bytes;
  plan::Require(draft.plan, plan::AtMost(view.leading, kMaxLeadingBytes),
                absl::StrCat("the leading dimension of ", draft.plan.operands(operand).name(),
                             " takes under 4 GiB"));
  return view;
}

void AddRequirements(v1::Plan& plan, const Problem& problem, const Sm80Block& block) {
  RequireStagedOperands(plan, problem);
  if (block.a_in_chunks) {
    plan::Require(plan, plan::IsMultiple(plan::K(), ValuesInChunk(problem.a.type)),
                  "each row of A holds whole copies");
  }
  if (block.b_in_chunks) {
    const bool by_columns = problem.b.column_major;
    plan::Require(
        plan, plan::IsMultiple(by_columns ? plan::K() : plan::N(), ValuesInChunk(problem.b.type)),
        absl::StrCat("each ", by_columns ? "column" : "row", " of B holds whole copies"));
  }
  RequireScaleStage(plan, problem, block.scales);
  RequireAlignedTensors(plan, block.pass.aligned);
}

}  // namespace

PlanDraft MakePlan(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm80Block& block = settings.block;
  const PartCounts tiles =
      PartsOfTiles(problem, block.pass.swapped, block.pass.rows, block.pass.columns);
  const plan::Value blocks = tiles.of_scalar * Products(problem);
  PlanDraft draft(problem);
  AddRequirements(draft.plan, problem, block);
  plan::Require(draft.plan, plan::AtMost(blocks, kMaxBlocks), "D has fewer than 2^31 tiles");

  const View a = InputView(draft, problem, target, kOperandA);
  const View b = InputView(draft, problem, target, kOperandB);
  const EpiloguePlan epilogue(draft, problem, block.pass.swapped, tiles);
  const Arguments params = draft.AddKernel({.name = "hone_sm80",
                                            .type = "sm80::Kernel<Spec>",
                                            .blocks = blocks,
                                            .threads = block.Threads(),
                                            .shared_bytes = block.SharedBytes()});
  params.Tensor("a", {a.address, a.leading, a.batch_stride});
  params.Tensor("b", {b.address, b.leading, b.batch_stride});
  AddScales(params.Struct("scales"), problem);
  epilogue.AddArguments(params);
  params.I32("m", plan::M());
  params.I32("n", plan::N());
  params.I32("k", plan::K());
  AddTileGrid(params.Struct("grid"), problem, settings.order, settings.tile[0],
              settings.tile[1] / ColumnsPerOutput(problem));
  epilogue.AddFinishingSteps();
  return draft;
}

}  // namespace hone::sm80
