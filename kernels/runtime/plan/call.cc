#include "kernels/runtime/plan/call.h"

#include <algorithm>
#include <bit>

#include "hone/v1/plan.pb.h"
#include "support/status.h"

namespace hone {
namespace {

using Formula = v1::Formula;

bool NamesOperand(Formula::Op op) {
  return op == Formula::OP_ADDRESS || op == Formula::OP_LEADING || op == Formula::OP_BATCH_STRIDE;
}

bool IsSound(const Formula& formula, int operands) {
  const auto input_is_sound = [operands](const Formula& input) { return IsSound(input, operands); };
  return Formula::Op_IsValid(formula.op()) &&
         (!NamesOperand(formula.op()) || (formula.value() >= 0 && formula.value() < operands)) &&
         formula.inputs_size() == (formula.op() >= Formula::OP_ADD ? 2 : 0) &&
         std::all_of(formula.inputs().begin(), formula.inputs().end(), input_is_sound);
}

bool IsSound(const v1::TensorMap& map, int operands) {
  const auto is_sound = [operands](const Formula& formula) { return IsSound(formula, operands); };
  const int rank = map.extents_size();
  return rank >= 1 && rank <= kMaxTensorMapRank && map.box_size() == rank &&
         map.stride_bytes_size() == rank - 1 && is_sound(map.address()) &&
         std::all_of(map.extents().begin(), map.extents().end(), is_sound) &&
         std::all_of(map.stride_bytes().begin(), map.stride_bytes().end(), is_sound);
}

bool IsSound(const v1::Argument& argument, int operands) {
  if (argument.has_tensor_map()) return IsSound(argument.tensor_map(), operands);
  if (argument.has_i32()) return IsSound(argument.i32(), operands);
  return argument.has_i64() && IsSound(argument.i64(), operands);
}

bool IsSound(const v1::Step& step, int operands) {
  if (step.has_fill()) {
    return IsSound(step.fill().address(), operands) && IsSound(step.fill().bytes(), operands);
  }
  if (step.has_cublaslt()) {
    const v1::CublasltStep& call = step.cublaslt();
    const auto [least, most] = std::minmax({call.bias(), call.auxiliary(), call.addend(),
                                            call.a_scale().operand(), call.b_scale().operand()});
    return least >= 0 && most < operands && IsSound(call.product(), operands);
  }
  if (!step.has_kernel()) return false;
  const auto& arguments = step.kernel().arguments();
  return IsSound(step.kernel().blocks(), operands) &&
         std::all_of(arguments.begin(), arguments.end(),
                     [operands](const v1::Argument& each) { return IsSound(each, operands); });
}

bool IsSoundForFunction(const v1::Step& step, int operands) {
  const auto is_operand = [operands](int position) { return position >= 0 && position < operands; };
  if (step.has_variable()) return is_operand(step.variable().operand());
  const v1::FunctionStep& function = step.function();
  return function.blocks_size() == 3 && function.threads_size() == 3 &&
         function.operands_size() <= kMaxArguments &&
         std::ranges::all_of(function.operands(), is_operand);
}

bool IsSoundForFunction(const v1::Operand& operand) {
  return operand.bytes() > 0 && (!operand.is_scalar() || operand.bytes() <= kMaxScalarBytes);
}

bool IsSound(const v1::Plan& plan) {
  const int operands = plan.operands_size();
  bool sound = true;
  if (!plan.kernel().empty()) {
    for (const v1::Operand& each : plan.operands()) sound &= IsSoundForFunction(each);
    for (const v1::Step& each : plan.steps()) sound &= IsSoundForFunction(each, operands);
    return sound && operands <= kMaxArguments && plan.conditions().empty();
  }
  for (const v1::Condition& each : plan.conditions()) sound &= IsSound(each.holds(), operands);
  for (const v1::Step& each : plan.steps()) sound &= IsSound(each, operands);
  return sound && operands > kOperandD && operands <= kMaxOperands &&
         IsSound(plan.scratch_bytes(), operands);
}

int64_t Apply(Formula::Op op, int64_t a, int64_t b) {
  switch (op) {
    case Formula::OP_ADD:
      return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
    case Formula::OP_MULTIPLY:
      return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
    case Formula::OP_DIVIDE_UP:
      return b <= 0 ? 0 : a / b + (a % b > 0 ? 1 : 0);
    case Formula::OP_REMAINDER:
      return b <= 0 ? 0 : a % b;
    case Formula::OP_MIN:
      return std::min(a, b);
    case Formula::OP_MAX:
      return std::max(a, b);
    case Formula::OP_EQUAL:
      return a == b ? 1 : 0;
    default:
      return a <= b ? 1 : 0;
  }
}

}  // namespace

Call CallOf(const Problem& problem, const std::vector<Address>& addresses) {
  Call call = {.m = problem.m(), .n = problem.n(), .k = problem.k(), .batch = problem.matrices()};
  const std::vector<OperandSpec> operands = OperandsOf(problem);
  for (size_t i = 0; i < operands.size(); ++i) {
    const Matrix& matrix = operands[i].matrix;
    call.tensors[i] = {i < addresses.size() ? addresses[i] : 0, matrix.leading,
                       operands[i].batch == call.batch ? matrix.batch_stride() : 0};
    if (problem.gathers && operands[i].name == kRowsOfA) call.tensors[i].leading = problem.a.rows;
  }
  return call;
}

int64_t Evaluate(const Formula& formula, const Call& call) {
  switch (formula.op()) {
    case Formula::OP_CONSTANT:
      return formula.value();
    case Formula::OP_M:
      return call.m;
    case Formula::OP_N:
      return call.n;
    case Formula::OP_K:
      return call.k;
    case Formula::OP_BATCH:
      return call.batch;
    case Formula::OP_ADDRESS:
      return static_cast<int64_t>(call.tensors[formula.value()].address);
    case Formula::OP_LEADING:
      return call.tensors[formula.value()].leading;
    case Formula::OP_BATCH_STRIDE:
      return call.tensors[formula.value()].batch_stride;
    case Formula::OP_SCRATCH:
      return static_cast<int64_t>(call.scratch);
    case Formula::OP_ALPHA:
      return std::bit_cast<int64_t>(call.alpha);
    case Formula::OP_BETA:
      return std::bit_cast<int64_t>(call.beta);
    default:
      return Apply(formula.op(), Evaluate(formula.inputs(0), call),
                   Evaluate(formula.inputs(1), call));
  }
}

absl::Status CheckPlan(const v1::Plan& plan) {
  if (plan.version() > kPlanVersion) {
    return absl::FailedPreconditionError(absl::StrCat("the plan has version ", plan.version(),
                                                      ", and this program runs up to ",
                                                      kPlanVersion, "; upgrade it"));
  }
  return IsSound(plan) ? absl::OkStatus() : absl::DataLossError("the plan is malformed");
}

bool MeetsConditions(const v1::Plan& plan, const Call& call) {
  return std::ranges::all_of(plan.conditions(), [&call](const v1::Condition& condition) {
    return Evaluate(condition.holds(), call) != 0;
  });
}

absl::Status CheckConditions(const v1::Plan& plan, const Call& call) {
  for (const v1::Condition& condition : plan.conditions()) {
    if (Evaluate(condition.holds(), call) == 0) {
      return absl::FailedPreconditionError(absl::StrCat("the plan needs that ", condition.text()));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckServes(const v1::Plan& plan, const Problem& problem) {
  HONE_RETURN_IF_ERROR(CheckPlan(plan));
  if (!plan.kernel().empty()) return absl::FailedPreconditionError("the plan is for no product");
  const std::vector<OperandSpec> operands = OperandsOf(problem);
  if (plan.epilogue() != problem.epilogue->text)
    return absl::FailedPreconditionError("the plan is for another epilogue");
  if (plan.parts() != PartsText(problem))
    return absl::FailedPreconditionError("the plan is for other parts of B");
  if (plan.scaling() != ToString(problem.scaling) ||
      !std::ranges::equal(plan.operands(), operands, {}, &v1::Operand::name, &OperandSpec::name)) {
    return absl::FailedPreconditionError("the plan is for other scales or indices");
  }
  if (plan.interleaved() != problem.interleaved)
    return absl::FailedPreconditionError("the plan is for another order of the weights");
  std::vector<Address> min_aligned;
  for (const OperandSpec& spec : operands) {
    const v1::Operand& operand = plan.operands(static_cast<int>(min_aligned.size()));
    if (operand.dtype() != Name(spec.matrix.type) ||
        operand.column_major() != spec.matrix.column_major) {
      return absl::FailedPreconditionError(
          absl::StrCat("the plan is for another type or order of ", operand.name()));
    }
    min_aligned.push_back(spec.align_bytes);
  }
  return CheckConditions(plan, CallOf(problem, min_aligned));
}

absl::Status CheckServes(const v1::Plan& plan, const SubjectKey& key) {
  if (key.problem() != nullptr) return CheckServes(plan, *key.problem());
  HONE_RETURN_IF_ERROR(CheckPlan(plan));
  if (plan.kernel() == key.kernel()->name) return absl::OkStatus();
  return absl::FailedPreconditionError("the plan is for another kernel");
}

}  // namespace hone
