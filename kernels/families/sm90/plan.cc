#include "kernels/families/sm90/plan.h"

#include "absl/strings/str_cat.h"
#include "kernels/families/epilogue_plan.h"
#include "kernels/families/sm90/rules.h"
#include "kernels/families/sm90/source.h"
#include "kernels/families/sm90/tail_plan.h"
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

void AddStagedTensors(v1::Plan& plan, v1::KernelStep& step, const Problem& problem,
                      const layout::StripLayout& strips, const layout::StagingRing& ring) {
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    if (!ring.Has(tensor.port.tensor)) continue;
    const int operand = kOperandD + tensor.port.tensor;
    const View view = ViewOf(plan, operand, plan::M(), plan::ColumnsOfD(problem));
    RequireAddressable(plan, operand);
    if (tensor.is_output()) {
      plan::Require(plan, plan::IsMultiple(view.inner * view.element_bytes, kTmaAlignmentBytes),
                    absl::StrCat("the contiguous dimension of ", tensor.name, " is a multiple of ",
                                 kTmaAlignmentBytes, " bytes"));
    }
    const layout::StagingTile tile = strips.TileOf(tensor.port);
    AddTensorMap(step, view, {tile.BoxInner(), tile.BoxOuter(), tile.SwizzleBytes()});
  }
}

void AddRequirements(v1::Plan& plan, const Problem& problem, const Sm90Block& block) {
  plan::Require(plan, plan::AtMost(1, plan::K()), "K is not zero");
  plan::Require(plan,
                plan::AtMost(plan::Max(plan::Max(plan::M(), plan::N()), plan::K()), kMostExtent),
                absl::StrCat("M, N and K are at most ", kMostExtent));
  if (block.RightPieces() > 1 && block.right_mn_major) {
    plan::Require(plan, plan::IsMultiple(plan::N(), kTmaAlignmentBytes),
                  "each half of N is a multiple of 8");
  }
  for (const epilogue::Port& port : PortsOf(*problem.epilogue).outputs) {
    if ((block.strips.paired >> port.tensor & 1) == 0) continue;
    plan::RequireRowAlignment(plan, kOperandD + port.tensor, 2 * SizeBytes(port.type));
  }
}

// Blocks of a cluster that lie past the edge take part too.
PartCounts PartsOf(const Problem& problem, const Sm90Block& block) {
  const PartCounts clusters =
      PartsOfTiles(problem, block.swapped, block.tile_rows * block.cluster_rows,
                   block.OutputColumns() * block.cluster_columns);
  const Value across = clusters.of_rows * block.cluster_columns;
  const Value down = clusters.of_columns *
                     (int64_t{block.cluster_rows} * block.split_k * block.ConsumersPerTile());
  return {.of_rows = across, .of_columns = down, .of_scalar = across * down};
}

Value Clusters(const Value& tiles, int resident, Persistence persistence) {
  if (persistence == Persistence::kNone) return tiles;
  if (persistence == Persistence::kFull) return plan::Min(tiles, resident);
  return plan::DivideUp(tiles, plan::DivideUp(tiles, resident));
}

}  // namespace

v1::Plan MakePlan(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm90Block& block = settings.block;
  const Value tiles = plan::DivideUp(plan::M(), ClusterTileM(block)) *
                      plan::DivideUp(plan::ColumnsOfD(problem), ClusterTileN(block)) *
                      plan::Batch();

  v1::Plan plan = plan::Start(problem);
  AddRequirements(plan, problem, block);
  plan::Require(plan, plan::AtMost(tiles, kMostBlocks / block.ClusterBlocks()),
                "there are under 2^31 tiles");

  const View a = InputView(plan, problem, target, kOperandA);
  const View b = InputView(plan, problem, target, kOperandB);
  const EpiloguePlan epilogue(plan, problem, block.swapped, PartsOf(problem, block),
                              block.strips.atomic);

  const Value steps = plan::DivideUp(plan::K(), int64_t{block.tile_depth} * block.split_k);
  const int resident = ResidentClusters(target, block);
  const TailPlan tail(plan, settings, tiles, steps, resident);

  v1::KernelStep& step = *plan.add_steps()->mutable_kernel();
  step.set_name(kKernelName);
  // With atomics, the step before only starts a reduction, and began after all earlier work.
  step.set_overlaps_previous(block.strips.atomic || block.overlap != layout::Overlap::kNone);
  const Value clusters = Clusters(tail.Items(), resident, settings.persistence);
  *step.mutable_blocks() = (clusters * block.ClusterBlocks()).formula();
  step.set_threads(block.Threads());
  step.set_cluster_blocks(block.ClusterBlocks());
  step.set_shared_bytes(block.SharedBytes());

  AddTensorMap(step, block.swapped ? b : a,
               InputBox(block.Left(), block.cluster_columns, settings.l2_promotion_bytes));
  AddTensorMap(step, block.swapped ? a : b,
               InputBox(block.Right().Piece(block.RightPieces()), block.cluster_rows,
                        settings.l2_promotion_bytes));
  AddStagedTensors(plan, step, problem, block.strips, block.strips.stores);
  AddStagedTensors(plan, step, problem, block.strips, block.strips.loads);
  AddTileGrid(step, problem, settings.order, ClusterTileM(block), ClusterTileN(block));
  plan::AddI32(step, steps);
  tail.AddArguments(step);
  epilogue.AddArguments(step);
  tail.AddFinishingSteps();
  epilogue.AddFinishingSteps();
  return plan;
}

}  // namespace hone::sm90
