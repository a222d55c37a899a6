// Recipes for the tensor maps of batches of matrices.
#pragma once

#include "kernels/families/operand_plan.h"
#include "kernels/launch/plan_builder.h"

namespace hone::sm90 {

// What one copy moves.
struct Box {
  int inner;
  int outer;
  int swizzle_bytes;
  int l2_promotion_bytes = 0;
  bool rounds_to_tf32 = false;
};

// Adds the condition under which TMA can step through its batches.
void RequireShortBatches(v1::Plan& plan, int operand, const View& view);

void AddTensorMap(v1::KernelStep& step, const View& view, const Box& box);

}  // namespace hone::sm90
