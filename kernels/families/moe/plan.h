// The steps of a layer of experts, around those of its two products:
//
//   route --> (copy or quantise the tokens) --> up --> (quantise) --> down --> sum
//
// Each may start while the one before it ends, and the host reads nothing.
#pragma once

#include "kernels/families/common/plan_draft.h"
#include "kernels/families/target.h"

namespace hone::moe {

// As a family gets it: with its rows in tuning, and after any quantising.
struct Product {
  Problem problem;
  v1::Plan plan;
};

// Unless the first product gathers, a step copies the tokens for it. The draft's own kernels are
// those of the steps around the two.
PlanDraft MakePlan(const Problem& layer, const Target& target, Product up, Product down);

// The time of those steps, and what gathering costs the first product.
double EstimateOwnUs(const Problem& layer, const Problem& up);

}  // namespace hone::moe
