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

// A or B, where TMA can address it.
View InputView(v1::Plan& plan, const Problem& problem, const Target& target, int operand) {
  View view = AlignedView(plan, problem, target, operand);
  RequireShortBatches(plan, operand, view);
  return view;
}

Box InputBox(const Problem& problem, const layout::OperandTile& tile, int sharers,
             int l2_promotion_bytes) {
  return {tile.BoxInner(), tile.BoxOuter() / sharers, tile.swizzle_bytes, l2_promotion_bytes,
          problem.a.type == DType::kTF32};
}

// Adds a device::sm90::CopierParams.
void AddCopierArguments(v1::KernelStep& step, const Problem& problem, const View& a) {
  AddScales(step, problem);
  for (const Value& field : {a.address, a.leading * a.element_bytes, Value(0)})
    plan::AddI64(step, field);
  plan::AddI64(step, plan::K());
}

void AddStagedTensors(v1::Plan& plan, v1::KernelStep& step, const Problem& problem,
                      const layout::StripLayout& strips, const layout::StagingRing& ring) {
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    if (!ring.Has(tensor.port.tensor)) continue;
    const int operand = kOperandD + tensor.port.tensor;
    const View view = ViewOf(problem, operand);
    plan::RequireRowAlignment(plan, operand, kTmaAlignmentBytes);
    RequireShortBatches(plan, operand, view);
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
  RequireScaleStage(plan, problem, block.scales);
  if (problem.is_grouped())
    plan::Require(plan, plan::AtMost(plan::Batch(), block.most_groups),
                  absl::StrCat("there are at most ", block.most_groups, " groups"));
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
  return {.of_rows = across,
          .of_columns = down,
          .of_scalar = across * down,
          .tile_m = ClusterTileM(block)};
}

Value Clusters(const Value& tiles, int resident, Persistence persistence) {
  if (persistence == Persistence::kNone) return tiles;
  if (persistence == Persistence::kFull) return plan::Min(tiles, resident);
  return plan::DivideUp(tiles, plan::DivideUp(tiles, resident));
}

}  // namespace

v1::Plan MakePlan(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm90Block& block = settings.block;
  const Value tiles = SlotsOfRows(problem, ClusterTileM(block)) *
                      plan::DivideUp(plan::ColumnsOfD(problem), ClusterTileN(block)) *
                      Products(problem) * plan::Min(plan::M(), 1);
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
               InputBox(problem, block.Left(), block.cluster_columns, settings.l2_promotion_bytes));
  AddTensorMap(step, block.swapped ? a : b,
               InputBox(problem, block.Right().Piece(block.RightPieces()), block.cluster_rows,
                        settings.l2_promotion_bytes));
  AddStagedTensors(plan, step, problem, block.strips, block.strips.stores);
  AddStagedTensors(plan, step, problem, block.strips, block.strips.loads);
  AddTileGrid(step, problem, settings.order, ClusterTileM(block), ClusterTileN(block));
  plan::AddI32(step, steps);
  tail.AddArguments(step);
  epilogue.AddArguments(step);
  AddCopierArguments(step, problem, a);
  tail.AddFinishingSteps();
  epilogue.AddFinishingSteps();
  return plan;
}

}  // namespace hone::sm90
