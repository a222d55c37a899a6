#include "kernels/families/common/quantise_plan.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace hone {
namespace {

using plan::Value;

// As in kernels/device/quantise_rows.cuh.
constexpr int kThreads = 256;
constexpr int kTeamsInBlock = 16;
constexpr int kChunk = 8;

absl::string_view SourceOfMode(Scaling::Mode mode) {
  return mode == Scaling::kTensor ? "kTensor" : mode == Scaling::kRow ? "kRow" : "kBlock";
}

}  // namespace

plan::Tensor AddQuantiseStep(PlanDraft& draft, const Problem& problem, const Target& target,
                             const QuantiseStep& step) {
  const Value leading = plan::RoundUp(plan::Max(step.k, 1), kQuantisedRowBytes);
  const plan::Tensor copy = {plan::TakeScratch(draft.plan, leading * step.rows * step.batches),
                             leading, problem.is_grouped() ? 0 : leading * step.rows};
  const bool by_rows = !target.is_gpu() || problem.scaling.mode == Scaling::kRow;
  const Value teams =
      step.rows * step.batches * (by_rows ? 1 : plan::DivideUp(step.k, kScaleBlock));
  plan::Require(draft.plan, plan::AtMost(teams, kMaxBlocks), "A has under 2^31 blocks to quantise");
  const bool in_chunks = target.is_gpu() && step.is_aligned && step.tuned_k % kChunk == 0;
  if (in_chunks) {
    plan::Require(draft.plan, plan::IsMultiple(step.k, kChunk),
                  absl::StrCat("the rows to quantise are a multiple of ", kChunk, " long"));
  }
  const int thinning = target.is_gpu() ? step.rows_per_used : 1;
  // Even with nothing to do, it stands between the product and earlier work.
  const Arguments params = draft.AddKernel(
      {.name = step.name,
       .type = absl::Substitute("Quantise<$0, ScaledBy::$1, $2, $3, $4>",
                                SourceName(problem.a.type), SourceOfMode(problem.scaling.mode),
                                in_chunks, problem.constant_b, thinning > 1),
       .blocks = plan::Max(plan::DivideUp(teams, (by_rows ? 1 : kTeamsInBlock) * thinning), 1),
       .threads = target.is_gpu() ? kThreads : 1,
       .shared_bytes = kThreads / 8,
       .overlaps_previous = problem.may_overlap});
  params.Tensor("from", step.from);
  params.I64("to", copy.address);
  params.I64("to_leading", leading);
  params.Tensor("scales", step.scales);
  params.I64("sources", step.sources);
  params.I64("used_rows", step.used_rows);
  params.I32("k", step.k);
  params.I32("rows", step.rows);
  params.I32("batches", step.batches);
  return copy;
}

void AddQuantising(PlanDraft& draft, const Problem& problem, const Target& target) {
  if (!problem.scaling.quantises_a) return;
  v1::Plan& plan = draft.plan;
  // The step is written for the caller's A, so the product is kept apart meanwhile.
  v1::Plan product;
  product.mutable_steps()->Swap(plan.mutable_steps());
  product.mutable_conditions()->Swap(plan.mutable_conditions());
  plan.mutable_operands(kOperandA)->set_dtype(std::string(Name(problem.a.type)));
  const bool is_aligned = target.is_gpu() && !NeedsRepacking(problem, problem.a);
  if (is_aligned) plan::RequireRowAlignment(plan, kOperandA, kCopyAlignmentBytes);
  // The product's own scratch comes first, and its size does not depend on where A lies.
  const plan::Tensor copy =
      AddQuantiseStep(draft, problem, target,
                      {.name = "hone_quantise",
                       .from = plan::TensorOf(kOperandA),
                       .is_aligned = is_aligned,
                       .tuned_k = problem.k(),
                       .k = plan::K(),
                       .rows = plan::RowsOfA(problem),
                       .batches = problem.is_grouped() ? 1 : plan::Batch(),
                       .scales = plan::TensorOf(OperandIndex(problem, kScaleOfA))});
  ReplaceLeaves(product, [&copy](const v1::Formula& leaf) {
    return leaf.value() == kOperandA ? copy.Find(leaf.op()) : std::nullopt;
  });
  plan.MergeFrom(product);
}

}  // namespace hone
