// Recipes for the tensor maps of batches of matrices.
#pragma once

#include "kernels/launch/plan_builder.h"

namespace hone::sm90 {

// A tensor as TMA sees it. `inner` is its contiguous extent, and strides are in elements.
struct View {
  plan::Value address;
  plan::Value inner;
  plan::Value outer;
  plan::Value leading;
  plan::Value batch_stride;
  int element_bytes;
};

// What one copy moves.
struct Box {
  int inner;
  int outer;
  int swizzle_bytes;
  int l2_promotion_bytes = 0;
};

View ViewOf(const v1::Plan& plan, int operand, const plan::Value& rows, const plan::Value& columns);

// Adds the conditions under which TMA can address an operand as it lies.
void RequireAddressable(v1::Plan& plan, int operand);

void AddTensorMap(v1::KernelStep& step, const View& view, const Box& box);

}  // namespace hone::sm90
