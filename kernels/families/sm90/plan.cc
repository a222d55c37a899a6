#include "kernels/families/sm90/plan.h"

#include "absl/strings/str_cat.h"
#include "kernels/families/sm90/rules.h"
#include "kernels/families/sm90/source.h"
#include "kernels/families/sm90/tensor_maps.h"

namespace hone::sm90 {
namespace {

using layout::Sm90Block;
using plan::Value;

// As in kernels/device/repack.cuh, whose blocks loop over what the grid does not cover.
constexpr int kRepackThreads = 256;
constexpr int kRepackBlocksPerSm = 64;

// Rows of the copy start on cache lines.
constexpr int kRepackedRowElements = 64;

// Adds a step that copies `source` into scratch, and returns the copy.
View AddRepack(v1::Plan& plan, const Target& target, int operand, const View& source) {
  View copy = source;
  copy.leading = plan::DivideUp(source.inner, kRepackedRowElements) * kRepackedRowElements;
  copy.batch_stride = copy.leading * copy.outer;
  const Value bytes = copy.batch_stride * plan::Batch() * copy.element_bytes;
  copy.address = plan::TakeScratch(plan, bytes);

  v1::KernelStep& step = *plan.add_steps()->mutable_kernel();
  step.set_name(kRepackKernelName);
  step.set_threads(kRepackThreads);
  *step.mutable_blocks() =
      plan::Min(plan::DivideUp(bytes, int64_t{kRepackThreads} * kTmaAlignmentBytes),
                int64_t{target.cores} * kRepackBlocksPerSm)
          .formula();
  plan::AddTensor(step, operand);
  plan::AddI64(step, copy.address);
  plan::AddI64(step, copy.leading);
  for (const Value& size : {copy.inner, copy.outer, plan::Batch()}) plan::AddI32(step, size);
  return copy;
}

// A or B, where TMA can address it.
View InputView(v1::Plan& plan, const Problem& problem, const Target& target, int operand) {
  const bool is_a = operand == kOperandA;
  const View view =
      ViewOf(plan, operand, is_a ? plan::M() : plan::K(), is_a ? plan::K() : plan::N());
  if (NeedsRepacking(problem, is_a ? problem.a : problem.b))
    return AddRepack(plan, target, operand, view);
  RequireAddressable(plan, operand);
  return view;
}

Box InputBox(const layout::OperandTile& tile, int sharers, int l2_promotion_bytes) {
  return {tile.BoxInner(), tile.BoxOuter() / sharers, tile.swizzle_bytes, l2_promotion_bytes};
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
  const View view = ViewOf(plan, kOperandD, plan::M(), plan::N());
  RequireAddressable(plan, kOperandD);
  plan::Require(plan, plan::IsMultiple(view.inner * view.element_bytes, kTmaAlignmentBytes),
                absl::StrCat("the contiguous dimension of D is a multiple of ", kTmaAlignmentBytes,
                             " bytes"));
  AddTensorMap(step, view, {tile.BoxInner(), tile.BoxOuter(), tile.SwizzleBytes()});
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

  const View a = InputView(plan, problem, target, kOperandA);
  const View b = InputView(plan, problem, target, kOperandB);

  v1::KernelStep& step = *plan.add_steps()->mutable_kernel();
  step.set_name(kKernelName);
  const Value clusters = Clusters(tiles, ResidentClusters(target, block), settings.persistence);
  *step.mutable_blocks() = (clusters * block.ClusterBlocks()).formula();
  step.set_threads(block.Threads());
  step.set_cluster_blocks(block.ClusterBlocks());
  step.set_shared_bytes(block.SharedBytes());

  AddTensorMap(step, block.swapped ? b : a,
               InputBox(block.Left(), block.cluster_columns, settings.l2_promotion_bytes));
  AddTensorMap(step, block.swapped ? a : b,
               InputBox(block.Right(), block.cluster_rows, settings.l2_promotion_bytes));
  AddTileGrid(step, settings.order, ClusterTileM(block), ClusterTileN(block));
  plan::AddI32(step, rows);
  plan::AddI32(step, columns);
  plan::AddI32(step, plan::DivideUp(plan::K(), int64_t{block.tile_depth} * block.split_k));
  AddOutput(plan, step, problem, block);
  return plan;
}

}  // namespace hone::sm90
