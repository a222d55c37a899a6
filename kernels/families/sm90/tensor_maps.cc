#include "kernels/families/sm90/tensor_maps.h"

#include "absl/strings/str_cat.h"
#include "kernels/families/sm90/rules.h"

namespace hone::sm90 {
void RequireShortBatches(v1::Plan& plan, int operand, const View& view) {
  plan::Require(plan, plan::AtMost(view.batch_stride, kMostTmaStrideBytes / view.element_bytes),
                absl::StrCat("a batch of ", plan.operands(operand).name(), " takes under 1 TiB"));
}

void AddTensorMap(v1::KernelStep& step, const View& view, const Box& box) {
  v1::TensorMap& map = *step.add_arguments()->mutable_tensor_map();
  map.set_element_bytes(view.element_bytes);
  *map.mutable_address() = view.address.formula();
  for (const plan::Value& extent : {view.inner, view.outer, view.batches}) {
    *map.add_extents() = extent.formula();
  }
  for (const plan::Value& stride : {view.leading, view.batch_stride}) {
    *map.add_stride_bytes() = (stride * view.element_bytes).formula();
  }
  for (const int size : {box.inner, box.outer, 1}) map.add_box(size);
  map.set_swizzle_bytes(box.swizzle_bytes);
  map.set_l2_promotion_bytes(box.l2_promotion_bytes);
  map.set_rounds_to_tf32(box.rounds_to_tf32);
}

}  // namespace hone::sm90
