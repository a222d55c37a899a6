// A problem that quantises A is, to every family, a step that does so and a product of 8-bit
// floats.
#pragma once

#include "kernels/families/common/plan_draft.h"
#include "kernels/families/target.h"

namespace hone {

// Makes the plan of AfterQuantising(problem) into that of `problem`, if the two differ.
void AddQuantising(PlanDraft& draft, const Problem& problem, const Target& target);

}  // namespace hone
