#include "kernels/families/common/quantise_plan.h"

#include <algorithm>
#include <vector>

#include "absl/strings/substitute.h"
#include "kernels/families/common/operand_plan.h"

namespace hone {
namespace {

using plan::Value;

// As in kernels/device/quantise_rows.cuh.
constexpr int kThreads = 256;
constexpr int kTeamsInBlock = 16;

// Has every formula in a message take `copy` for A.
void Redirect(google::protobuf::Message& message, const View& copy) {
  if (auto* const formula = google::protobuf::DynamicCastToGenerated<v1::Formula>(&message);
      formula != nullptr && formula->inputs().empty()) {
    if (formula->value() != kOperandA) return;
    const v1::Formula::Op op = formula->op();
    if (op == v1::Formula::OP_ADDRESS) *formula = copy.address.formula();
    if (op == v1::Formula::OP_LEADING) *formula = copy.leading.formula();
    if (op == v1::Formula::OP_BATCH_STRIDE) *formula = copy.batch_stride.formula();
    return;
  }
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) Redirect(*reflection.MutableMessage(&message, field), copy);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i)
      Redirect(*reflection.MutableRepeatedMessage(&message, field, i), copy);
  }
}

absl::string_view SourceOfMode(Scaling::Mode mode) {
  return mode == Scaling::kTensor ? "kTensor" : mode == Scaling::kRow ? "kRow" : "kBlock";
}

}  // namespace

void AddQuantising(PlanDraft& draft, const Problem& problem, const Target& target) {
  if (!problem.scaling.quantises_a) return;
  v1::Plan& plan = draft.plan;
  const Value rows = plan::RowsOfA(problem);
  const Value batches = problem.is_grouped() ? 1 : plan::Batch();
  const Value leading =
      plan::DivideUp(plan::Max(plan::K(), 1), kQuantisedRowBytes) * kQuantisedRowBytes;
  // The product's own scratch comes first, and its size does not depend on where A lies.
  const View copy = {.address = plan::TakeScratch(plan, leading * rows * batches),
                     .inner = plan::K(),
                     .outer = rows,
                     .batches = batches,
                     .leading = leading,
                     .batch_stride = problem.is_grouped() ? 0 : leading * rows,
                     .element_bytes = 1};
  Redirect(plan, copy);
  plan.mutable_operands(kOperandA)->set_dtype(std::string(Name(problem.a.type)));
  const bool is_aligned = target.is_gpu() && !NeedsRepacking(problem, problem.a);
  if (is_aligned) plan::RequireRowAlignment(plan, kOperandA, kCopyAlignmentBytes);

  const bool by_rows = !target.is_gpu() || problem.scaling.mode == Scaling::kRow;
  const Value teams = rows * batches * (by_rows ? 1 : plan::DivideUp(plan::K(), kScaleBlock));
  plan::Require(plan, plan::AtMost(teams, kMaxBlocks), "A has under 2^31 blocks to quantise");
  // Even with nothing to do, it stands between the product and earlier work.
  const Arguments params = draft.AddKernel(
      {.name = "hone_quantise",
       .type = absl::Substitute("Quantise<$0, ScaledBy::$1, $2, $3>", SourceName(problem.a.type),
                                SourceOfMode(problem.scaling.mode), is_aligned, problem.constant_b),
       .blocks = plan::Max(plan::DivideUp(teams, by_rows ? 1 : kTeamsInBlock), 1),
       .threads = target.is_gpu() ? kThreads : 1,
       .shared_bytes = kThreads / 8,
       .overlaps_previous = problem.may_overlap});
  params.Tensor("from", kOperandA);
  params.I64("to", copy.address);
  params.I64("to_leading", leading);
  params.Tensor("scales", OperandIndex(problem, kScaleOfA));
  params.I32("k", plan::K());
  params.I32("rows", rows);
  params.I32("batches", batches);
  std::rotate(plan.mutable_steps()->pointer_begin(), plan.mutable_steps()->pointer_end() - 1,
              plan.mutable_steps()->pointer_end());
}

}  // namespace hone
