#include "kernels/families/sm90/plan.h"

#include "absl/strings/str_cat.h"
#include "kernels/families/sm90/rules.h"
#include "kernels/families/sm90/source.h"
#include "kernels/launch/plan_builder.h"

namespace hone::sm90 {
namespace {

using layout::Sm90Block;
using plan::Value;

// An operand as TMA sees it, and the box that one copy moves.
struct Mapping {
  int operand;
  int element_bytes;
  Value inner;
  Value outer;
  int box_inner;
  int box_outer;
  int swizzle_bytes;
  int l2_promotion_bytes = 0;
};

void AddTensorMap(v1::Plan& plan, v1::KernelStep& step, const Mapping& mapping) {
  const Value batch_bytes = plan::BatchStride(mapping.operand) * mapping.element_bytes;
  plan::RequireRowAlignment(plan, mapping.operand, kTmaAlignmentBytes);
  plan::Require(
      plan, plan::AtMost(batch_bytes, kMostTmaStrideBytes),
      absl::StrCat("a batch of ", plan.operands(mapping.operand).name(), " takes under 1 TiB"));

  v1::TensorMap& map = *step.add_arguments()->mutable_tensor_map();
  map.set_element_bytes(mapping.element_bytes);
  *map.mutable_address() = plan::AddressOf(mapping.operand).formula();
  for (const Value& extent : {mapping.inner, mapping.outer, plan::Batch()}) {
    *map.add_extents() = extent.formula();
  }
  for (const Value& stride :
       {plan::Leading(mapping.operand) * mapping.element_bytes, batch_bytes}) {
    *map.add_stride_bytes() = stride.formula();
  }
  for (const int size : {mapping.box_inner, mapping.box_outer, 1}) map.add_box(size);
  map.set_swizzle_bytes(mapping.swizzle_bytes);
  map.set_l2_promotion_bytes(mapping.l2_promotion_bytes);
}

Mapping InputMapping(int operand, const Value& extent, const layout::OperandTile& tile, int sharers,
                     int l2_promotion_bytes) {
  return {.operand = operand,
          .element_bytes = tile.element_bytes,
          .inner = tile.mn_major ? extent : plan::K(),
          .outer = tile.mn_major ? plan::K() : extent,
          .box_inner = tile.BoxInner(),
          .box_outer = tile.BoxOuter() / sharers,
          .swizzle_bytes = tile.swizzle_bytes,
          .l2_promotion_bytes = l2_promotion_bytes};
}

void AddOutput(v1::Plan& plan, v1::KernelStep& step, const Problem& problem,
               const Sm90Block& block) {
  const layout::StagingTile& tile = block.staging;
  if (block.store_buffers == 0) {
    if (StoresPairs(problem, block))
      plan::RequireRowAlignment(plan, kOperandD, 2 * tile.element_bytes);
    plan::AddTensor(step, kOperandD);
    return;
  }
  const Value inner = problem.d.column_major ? plan::M() : plan::N();
  plan::Require(plan, plan::IsMultiple(inner * tile.element_bytes, kTmaAlignmentBytes),
                absl::StrCat("the contiguous dimension of D is a multiple of ", kTmaAlignmentBytes,
                             " bytes"));
  AddTensorMap(plan, step,
               {.operand = kOperandD,
                .element_bytes = tile.element_bytes,
                .inner = inner,
                .outer = problem.d.column_major ? plan::N() : plan::M(),
                .box_inner = tile.BoxInner(),
                .box_outer = tile.BoxOuter(),
                .swizzle_bytes = tile.SwizzleBytes()});
}

Value Clusters(const Value& tiles, int resident, Persistence persistence) {
  if (persistence == Persistence::kNone) return tiles;
  if (persistence == Persistence::kFull) return plan::Min(tiles, resident);
  return plan::DivideUp(tiles, plan::DivideUp(tiles, resident));
}

}  // namespace

v1::Plan MakePlan(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm90Block& block = settings.block;
  const Value rows = block.swapped ? plan::N() : plan::M();
  const Value columns = block.swapped ? plan::M() : plan::N();
  const Value tiles = plan::DivideUp(plan::M(), ClusterTileM(block)) *
                      plan::DivideUp(plan::N(), ClusterTileN(block)) * plan::Batch();

  v1::Plan plan = plan::Start(problem);
  plan::Require(plan, plan::AtMost(1, plan::K()), "K is not zero");
  plan::Require(plan, plan::AtMost(plan::Max(plan::Max(rows, columns), plan::K()), kMostExtent),
                absl::StrCat("M, N and K are at most ", kMostExtent));
  plan::Require(plan, plan::AtMost(tiles, kMostBlocks / block.ClusterBlocks()),
                "there are under 2^31 tiles");

  v1::KernelStep& step = *plan.add_steps()->mutable_kernel();
  step.set_name(kKernelName);
  const Value clusters = Clusters(tiles, ResidentClusters(target, block), settings.persistence);
  *step.mutable_blocks() = (clusters * block.ClusterBlocks()).formula();
  step.set_threads(block.Threads());
  step.set_cluster_blocks(block.ClusterBlocks());
  step.set_shared_bytes(block.SharedBytes());

  AddTensorMap(plan, step,
               InputMapping(block.swapped ? kOperandB : kOperandA, rows, block.Left(),
                            block.cluster_columns, settings.l2_promotion_bytes));
  AddTensorMap(plan, step,
               InputMapping(block.swapped ? kOperandA : kOperandB, columns, block.Right(),
                            block.cluster_rows, settings.l2_promotion_bytes));
  AddTileGrid(step, settings.order, ClusterTileM(block), ClusterTileN(block));
  plan::AddI32(step, rows);
  plan::AddI32(step, columns);
  plan::AddI32(step, plan::DivideUp(plan::K(), int64_t{block.tile_depth} * block.split_k));
  AddOutput(plan, step, problem, block);
  return plan;
}

}  // namespace hone::sm90
