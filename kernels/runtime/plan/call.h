// One use of a plan, and what the plan's formulas make of it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "kernels/problem/subject_key.h"
#include "kernels/runtime/drivers/driver.h"

namespace hone {
namespace v1 {
class Formula;
class Plan;
}  // namespace v1

// The newest plan version that this build runs.
inline constexpr int kPlanVersion = 3;
// From this version on, a call gives the rows of a gathered A as the leading dimension of a_rows,
// which as a vector has no other use for one.
inline constexpr int kPlanVersionWithRowsOfA = 2;
inline constexpr int kPlanVersionWithFunctions = 3;

// Positions in a plan's operands and a call's tensors.
inline constexpr int kOperandA = 0;
inline constexpr int kOperandB = 1;
inline constexpr int kOperandD = 2;
inline constexpr int kMaxOperands = kOperandD + epilogue::kMaxTensors + kMaxFurtherOperands;

// Of a user's kernel.
inline constexpr int kMaxArguments = 128;
inline constexpr int kMaxScalarBytes = 8;

struct Call {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batch = 1;  // Or the groups.
  std::array<Tensor, kMaxOperands> tensors;
  Address scratch = 0;
  double alpha = 1;
  double beta = 0;
};

// `addresses` follow OperandsOf(). Those left out are null.
Call CallOf(const Problem& problem, const std::vector<Address>& addresses = {});

// The formula must have passed CheckPlan. Division by zero gives zero, and overflow wraps.
int64_t Evaluate(const v1::Formula& formula, const Call& call);

// Whether this build understands all of the plan.
absl::Status CheckPlan(const v1::Plan& plan);

bool MeetsConditions(const v1::Plan& plan, const Call& call);

// FAILED_PRECONDITION with the first condition that the call breaks.
absl::Status CheckConditions(const v1::Plan& plan, const Call& call);

// Whether the plan is valid for every call that `problem` describes: its epilogue and its
// operands' types and orders agree, and its conditions hold at the least alignment that the problem
// allows.
absl::Status CheckServes(const v1::Plan& plan, const Problem& problem);
absl::Status CheckServes(const v1::Plan& plan, const SubjectKey& key);

}  // namespace hone
