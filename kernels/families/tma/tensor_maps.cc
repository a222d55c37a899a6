#include "kernels/families/tma/tensor_maps.h"

#include "absl/strings/str_cat.h"

namespace hone {

void RequireShortBatches(v1::Plan& plan, int operand, const View& view) {
  plan::Require(plan, plan::AtMost(view.batch_stride, kMaxTmaStrideBytes / view.element_bytes),
                absl::StrCat("a batch of ", plan.operands(operand).name(), " takes under 1 TiB"));
}

void WriteTensorMap(const MapRecipe& recipe, v1::TensorMap& map) {
  const View& view = recipe.view;
  const Box& box = recipe.box;
  map.set_element_bytes(view.element_bytes);
  *map.mutable_address() = view.address.formula();
  *map.add_extents() = view.inner.formula();
  map.add_box(box.inner);
  const auto add_dimension = [&](const plan::Value& extent, const plan::Value& stride, int size) {
    *map.add_extents() = extent.formula();
    *map.add_stride_bytes() = (stride * view.element_bytes).formula();
    map.add_box(size);
  };
  add_dimension(view.outer, view.leading, box.by_rows ? 1 : box.outer);
  if (!box.by_rows) add_dimension(view.batches, view.batch_stride, 1);
  map.set_swizzle_bytes(box.swizzle_bytes);
  map.set_l2_promotion_bytes(box.l2_promotion_bytes);
  map.set_rounds_to_tf32(box.rounds_to_tf32);
  map.set_wide_chunks(box.wide_chunks);
}

}  // namespace hone
