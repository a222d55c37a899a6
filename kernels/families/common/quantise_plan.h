// A problem that quantises A is, to every family, a step that does so and a product of 8-bit
// floats.
#pragma once

#include <string>

#include "kernels/families/common/operand_plan.h"
#include "kernels/families/common/plan_draft.h"
#include "kernels/families/target.h"

namespace hone {

struct QuantiseStep {
  std::string name;
  plan::Tensor from;
  bool is_aligned = false;  // Whether each of its rows starts at a multiple of 16 bytes.
  int64_t tuned_k = 0;      // What `k` is in the problem.
  plan::Value k;
  plan::Value rows;
  plan::Value batches = 1;
  plan::Tensor scales;
  // The addresses of an s32 for each row, which is the row of `from` that it takes, and of the
  // number of rows that are needed. Each may be null.
  plan::Value sources = 0;
  plan::Value used_rows = 0;
  int rows_per_used = 1;  // As a rule. A GPU's grid is that many times smaller.
};

// Adds the step, and returns the 8-bit copy that it makes in scratch. The problem gives the type,
// the scaling and the overlap.
plan::Tensor AddQuantiseStep(PlanDraft& draft, const Problem& problem, const Target& target,
                             const QuantiseStep& step);

// Makes the plan of AfterQuantising(problem) into that of `problem`, if the two differ.
void AddQuantising(PlanDraft& draft, const Problem& problem, const Target& target);

}  // namespace hone
