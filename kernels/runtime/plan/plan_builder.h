// Writing plans: formulas as C++ expressions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "hone/v1/plan.pb.h"
#include "kernels/problem/problem.h"
#include "kernels/runtime/plan/call.h"

namespace hone::plan {

class Value {
 public:
  Value(int64_t constant);  // NOLINT(google-explicit-constructor): formulas read as arithmetic.
  explicit Value(v1::Formula formula) : formula_(std::move(formula)) {}
  const v1::Formula& formula() const { return formula_; }

 private:
  v1::Formula formula_;
};

Value M();
Value N();
Value K();
Value Batch();
Value AddressOf(int operand);
Value Leading(int operand);
Value BatchStride(int operand);
Value Scratch();
Value Alpha();
Value Beta();
Value ColumnsOfD(const Problem& problem);
Value RowsOfA(const Problem& problem);

Value operator+(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
// These two give zero unless `b` is positive.
Value operator%(const Value& a, const Value& b);
Value DivideUp(const Value& a, const Value& b);
Value RoundUp(const Value& a, const Value& multiple);
Value Min(const Value& a, const Value& b);
Value Max(const Value& a, const Value& b);
Value Equal(const Value& a, const Value& b);
Value AtMost(const Value& a, const Value& b);
Value IsMultiple(const Value& a, const Value& factor);
// `condition` is 1 or 0.
Value Where(const Value& condition, const Value& then, const Value& otherwise);

// Where a tensor lies. Its strides are in elements.
struct Tensor {
  Value address;
  Value leading = 0;
  Value batch_stride = 0;

  // The one of those that a formula's op stands for, if any.
  std::optional<Value> Find(v1::Formula::Op op) const;
};

Tensor TensorOf(int operand);

// A plan with the problem's operands and no steps. Its conditions say that sizes fit 32 bits and
// that each operand is aligned to its element.
v1::Plan Start(const Problem& problem);

void Require(v1::Plan& plan, const Value& holds, std::string text);

// Requires every row or column of every batch of an operand to start at a multiple of `bytes`.
void RequireRowAlignment(v1::Plan& plan, int operand, int bytes);

// Enlarges the plan's scratch, and returns the address of the new part, aligned to 256 bytes.
Value TakeScratch(v1::Plan& plan, const Value& bytes);

// The same bytes for equal plans, so that they can be stored by hash.
std::string Serialize(const v1::Plan& plan);

}  // namespace hone::plan
