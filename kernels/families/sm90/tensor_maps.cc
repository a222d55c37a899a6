#include "kernels/families/sm90/tensor_maps.h"

#include "absl/strings/str_cat.h"
#include "kernels/families/sm90/rules.h"

namespace hone::sm90 {
namespace {

int ElementBytes(const v1::Plan& plan, int operand) {
  return SizeBytes(ParseDType(plan.operands(operand).dtype()).value());
}

}  // namespace

View ViewOf(const v1::Plan& plan, int operand, const plan::Value& rows,
            const plan::Value& columns) {
  const bool column_major = plan.operands(operand).column_major();
  return {.address = plan::AddressOf(operand),
          .inner = column_major ? rows : columns,
          .outer = column_major ? columns : rows,
          .leading = plan::Leading(operand),
          .batch_stride = plan::BatchStride(operand),
          .element_bytes = ElementBytes(plan, operand)};
}

void RequireAddressable(v1::Plan& plan, int operand) {
  plan::RequireRowAlignment(plan, operand, kTmaAlignmentBytes);
  plan::Require(
      plan,
      plan::AtMost(plan::BatchStride(operand), kMostTmaStrideBytes / ElementBytes(plan, operand)),
      absl::StrCat("a batch of ", plan.operands(operand).name(), " takes under 1 TiB"));
}

void AddTensorMap(v1::KernelStep& step, const View& view, const Box& box) {
  v1::TensorMap& map = *step.add_arguments()->mutable_tensor_map();
  map.set_element_bytes(view.element_bytes);
  *map.mutable_address() = view.address.formula();
  for (const plan::Value& extent : {view.inner, view.outer, plan::Batch()}) {
    *map.add_extents() = extent.formula();
  }
  for (const plan::Value& stride : {view.leading, view.batch_stride}) {
    *map.add_stride_bytes() = (stride * view.element_bytes).formula();
  }
  for (const int size : {box.inner, box.outer, 1}) map.add_box(size);
  map.set_swizzle_bytes(box.swizzle_bytes);
  map.set_l2_promotion_bytes(box.l2_promotion_bytes);
}

}  // namespace hone::sm90
