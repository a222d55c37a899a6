#include "kernels/runtime/plan/plan_builder.h"

#include <limits>

#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "kernels/layout/interleave.h"

namespace hone::plan {
namespace {

using Formula = v1::Formula;

Value Leaf(Formula::Op op, int64_t value = 0) {
  Formula formula;
  formula.set_op(op);
  formula.set_value(value);
  return Value(std::move(formula));
}

Value Operation(Formula::Op op, const Value& a, const Value& b) {
  Formula formula;
  formula.set_op(op);
  *formula.add_inputs() = a.formula();
  *formula.add_inputs() = b.formula();
  return Value(std::move(formula));
}

void AddOperand(v1::Plan& plan, const std::string& name, const Matrix& matrix) {
  const int index = plan.operands_size();
  v1::Operand& operand = *plan.add_operands();
  operand.set_name(name);
  operand.set_dtype(std::string(Name(matrix.type)));
  operand.set_column_major(matrix.column_major);
  Require(plan, IsMultiple(AddressOf(index), SizeBytes(matrix.type)),
          absl::StrCat(name, " is aligned to its element"));
}

}  // namespace

Value::Value(int64_t constant) { formula_.set_value(constant); }

Value M() { return Leaf(Formula::OP_M); }
Value N() { return Leaf(Formula::OP_N); }
Value K() { return Leaf(Formula::OP_K); }
Value Batch() { return Leaf(Formula::OP_BATCH); }
Value AddressOf(int operand) { return Leaf(Formula::OP_ADDRESS, operand); }
Value Leading(int operand) { return Leaf(Formula::OP_LEADING, operand); }
Value BatchStride(int operand) { return Leaf(Formula::OP_BATCH_STRIDE, operand); }
Value Alpha() { return Leaf(Formula::OP_ALPHA); }
Value Beta() { return Leaf(Formula::OP_BETA); }

Value ColumnsOfD(const Problem& problem) {
  return problem.epilogue->pairing == epilogue::Pairing::kNone ? N() : DivideUp(N(), 2);
}

Value RowsOfA(const Problem& problem) {
  return problem.gathers ? Leading(OperandIndex(problem, kRowsOfA)) : M();
}

Value Scratch() { return Leaf(Formula::OP_SCRATCH); }

Value operator+(const Value& a, const Value& b) { return Operation(Formula::OP_ADD, a, b); }
Value operator*(const Value& a, const Value& b) { return Operation(Formula::OP_MULTIPLY, a, b); }
Value operator-(const Value& a, const Value& b) { return a + b * -1; }
Value operator%(const Value& a, const Value& b) { return Operation(Formula::OP_REMAINDER, a, b); }
Value DivideUp(const Value& a, const Value& b) { return Operation(Formula::OP_DIVIDE_UP, a, b); }
Value RoundUp(const Value& a, const Value& multiple) { return DivideUp(a, multiple) * multiple; }
Value Min(const Value& a, const Value& b) { return Operation(Formula::OP_MIN, a, b); }
Value Max(const Value& a, const Value& b) { return Operation(Formula::OP_MAX, a, b); }
Value Equal(const Value& a, const Value& b) { return Operation(Formula::OP_EQUAL, a, b); }
Value AtMost(const Value& a, const Value& b) { return Operation(Formula::OP_AT_MOST, a, b); }

Value IsMultiple(const Value& a, const Value& factor) { return Equal(a % factor, 0); }

Value Where(const Value& condition, const Value& then, const Value& otherwise) {
  return condition * then + Equal(condition, 0) * otherwise;
}

std::optional<Value> Tensor::Find(Formula::Op op) const {
  if (op == Formula::OP_ADDRESS) return address;
  if (op == Formula::OP_LEADING) return leading;
  return op == Formula::OP_BATCH_STRIDE ? std::optional(batch_stride) : std::nullopt;
}

Tensor TensorOf(int operand) {
  return {AddressOf(operand), Leading(operand), BatchStride(operand)};
}

v1::Plan Start(const Problem& problem) {
  v1::Plan plan;
  plan.set_version(problem.gathers ? kPlanVersionWithRowsOfA : 1);
  Require(plan, AtMost(Max(Max(M(), N()), Max(K(), Batch())), std::numeric_limits<int32_t>::max()),
          "M, N, K and the batch are below 2^31");
  for (const OperandSpec& operand : OperandsOf(problem))
    AddOperand(plan, operand.name, operand.matrix);
  plan.set_epilogue(problem.epilogue->text);
  plan.set_scaling(ToString(problem.scaling));
  plan.set_interleaved(problem.interleaved);
  if (problem.interleaved) {
    const int run = layout::InterleavedRunValues(ValueBits(problem.b.type));
    Require(plan, IsMultiple(K(), run), absl::StrCat("K is a multiple of ", run));
  }
  if (ValuesInElement(problem.b.type) == 2) Require(plan, IsMultiple(K(), 2), "K is even");
  if (problem.epilogue->pairing != epilogue::Pairing::kNone)
    Require(plan, IsMultiple(N(), 2), "N is even");
  if (const int span = 2 * problem.epilogue->partner; span > 0)
    Require(plan, IsMultiple(N(), span), absl::StrCat("N is a multiple of ", span));
  if (problem.has_parts()) {
    plan.set_parts(PartsText(problem));
    Require(plan, Equal(N(), problem.n()) * Equal(Batch(), 1),
            absl::StrCat("N is the ", problem.n(), " columns of B's parts, and there is no batch"));
  }
  return plan;
}

void Require(v1::Plan& plan, const Value& holds, std::string text) {
  v1::Condition& condition = *plan.add_conditions();
  *condition.mutable_holds() = holds.formula();
  condition.set_text(std::move(text));
}

void RequireRowAlignment(v1::Plan& plan, int operand, int bytes) {
  const int element_bytes = SizeBytes(*ParseDType(plan.operands(operand).dtype()));
  if (bytes <= element_bytes) return;
  const int elements = bytes / element_bytes;
  Require(plan,
          IsMultiple(AddressOf(operand), bytes) * IsMultiple(Leading(operand), elements) *
              IsMultiple(BatchStride(operand), elements),
          absl::StrCat("the address and strides of ", plan.operands(operand).name(),
                       " are multiples of ", bytes, " bytes"));
}

Value TakeScratch(v1::Plan& plan, const Value& bytes) {
  constexpr int kAlignBytes = 256;
  const Value offset = RoundUp(Value(plan.scratch_bytes()), kAlignBytes);
  *plan.mutable_scratch_bytes() = (offset + bytes).formula();
  return Scratch() + offset;
}

std::string Serialize(const v1::Plan& plan) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    plan.SerializeToCodedStream(&stream);
  }
  return bytes;
}

}  // namespace hone::plan
