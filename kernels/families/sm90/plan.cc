// How a config divides a problem, and the steps of a call.
#include <algorithm>
#include <array>

#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/sm90/family.h"
#include "kernels/families/tma/plan.h"
#include "kernels/families/tma/tensor_maps.h"

namespace hone::sm90 {
namespace {

using layout::Sm90Block;
using plan::Value;

// Adds a device::sm90::CopierParams.
void AddCopierArguments(v1::KernelStep& step, const Problem& problem, const View& a) {
  AddScales(step, problem);
  for (const Value& field : {a.address, a.leading * a.element_bytes, Value(0)})
    plan::AddI64(step, field);
  plan::AddI64(step, plan::K());
}

void AddRequirements(v1::Plan& plan, const Problem& problem, const Sm90Block& block) {
  RequireTmaLimits(plan, problem, block.max_groups);
  RequireScaleStage(plan, problem, block.scales);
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

// The part of a plan that splits the last wave's tiles along K, as TailOf() does, for the sizes of
// each call. See split_tail.cuh.
class TailPlan {
 public:
  // Takes scratch for the sums. The plan and the settings must outlive it.
  TailPlan(v1::Plan& plan, const Settings& settings, const Value& tiles, const Value& steps,
           int resident);

  // Whole tiles, and parts of the others.
  Value Items() const;

  // Adds a device::Tail.
  void AddArguments(v1::KernelStep& step) const;

  // The main kernel's step must be the plan's last.
  void AddFinishingSteps() const;

 private:
  Value PartBytes() const;
  Value Folds() const;

  v1::Plan& plan_;
  const layout::Sm90Block& block_;
  Value whole_tiles_;
  Value split_tiles_ = 0;
  Value parts_ = 0;
  Value part_steps_ = 0;
  Value sums_ = 0;
};

TailPlan::TailPlan(v1::Plan& plan, const Settings& settings, const Value& tiles, const Value& steps,
                   int resident)
    : plan_(plan), block_(settings.block), whole_tiles_(tiles) {
  if (!block_.splits_tail) return;
  const Value left_over = tiles % resident;
  const Value room = plan::DivideUp(resident + 1, left_over) - 1;
  part_steps_ = plan::DivideUp(steps, plan::Min(room, settings.split_tail));
  parts_ = plan::DivideUp(steps, part_steps_);
  split_tiles_ = left_over * plan::AtMost(2, parts_);
  whole_tiles_ = tiles - split_tiles_;
  sums_ = plan::TakeScratch(plan, PartBytes() * parts_);
}

Value TailPlan::Items() const {
  return block_.splits_tail ? whole_tiles_ + split_tiles_ * parts_ : whole_tiles_;
}

Value TailPlan::PartBytes() const {
  return split_tiles_ * (int64_t{block_.ClusterBlocks()} * block_.TileSumBytes());
}

Value TailPlan::Folds() const { return plan::AtMost(MaxUnfoldedParts(block_) + 1, parts_); }

void TailPlan::AddArguments(v1::KernelStep& step) const {
  if (!block_.splits_tail) return;
  plan::AddI64(step, sums_);
  for (const Value& size : {whole_tiles_, split_tiles_, parts_, part_steps_})
    plan::AddI32(step, size);
  plan::AddI64(step, plan::Max(1, parts_ * (1 - Folds())));
}

void TailPlan::AddFinishingSteps() const {
  if (!block_.splits_tail) return;
  v1::KernelStep finish = plan_.steps().rbegin()->kernel();
  finish.set_name(kFinishTailKernelName);
  *finish.mutable_blocks() = (split_tiles_ * block_.ClusterBlocks()).formula();
  finish.set_threads(block_.consumers * layout::kWarpgroupThreads);
  finish.set_cluster_blocks(1);
  finish.set_shared_bytes(block_.strips.Bytes());
  finish.set_overlaps_previous(true);

  const Value vectors = plan::DivideUp(PartBytes(), 4 * sizeof(float));
  v1::KernelStep& fold = *plan_.add_steps()->mutable_kernel();
  fold.set_name(kFoldTailKernelName);
  *fold.mutable_blocks() = (plan::DivideUp(vectors, kFoldTailThreads) * Folds()).formula();
  fold.set_threads(kFoldTailThreads);
  fold.set_overlaps_previous(true);
  plan::AddI64(fold, sums_);
  plan::AddI32(fold, vectors);
  plan::AddI32(fold, parts_);
  *plan_.add_steps()->mutable_kernel() = std::move(finish);
}

}  // namespace

int ClusterTileM(const Sm90Block& block) {
  return block.swapped ? block.tile_columns * block.cluster_columns
                       : block.tile_rows * block.cluster_rows;
}

int ClusterTileN(const Sm90Block& block) {
  return block.swapped ? block.tile_rows * block.cluster_rows
                       : block.OutputColumns() * block.cluster_columns;
}

int64_t ClusterTiles(const Problem& problem, const Sm90Block& block) {
  return TilesOfRows(problem, ClusterTileM(block)) *
         DivideUp(problem.d.columns, ClusterTileN(block));
}

int64_t StepsOfK(const Problem& problem, const Sm90Block& block) {
  return DivideUp(problem.k(), block.tile_depth * block.split_k);
}

int ResidentClusters(const Target& target, const Sm90Block& block) {
  // A cluster lies within one GPC, and GPCs differ in size, so some SMs are left over. These are
  // the SMs that clusters of 1 to 8 blocks fill, out of an H100's 132.
  constexpr int kAllSms = 132;
  constexpr std::array<int, 8> kFilledSms = {132, 132, 117, 120, 110, 102, 105, 120};
  const int size = block.ClusterBlocks();
  const int sms = target.cores * kFilledSms.at(size - 1) / kAllSms;
  return std::max(1, sms * block.blocks_per_sm / size);
}

Tail TailOf(const Problem& problem, const Target& target, const Settings& settings) {
  const int resident = ResidentClusters(target, settings.block);
  const int64_t tiles = ClusterTiles(problem, settings.block) % resident;
  if (tiles == 0) return {};
  const int64_t steps = StepsOfK(problem, settings.block);
  const int64_t part_steps =
      DivideUp(steps, std::min<int64_t>(resident / tiles, settings.split_tail));
  return part_steps == steps ? Tail() : Tail{tiles, DivideUp(steps, part_steps), part_steps};
}

int MaxUnfoldedParts(const Sm90Block& block) {
  constexpr int kMaxBytesOfABlock = 256 << 10;
  return std::clamp(kMaxBytesOfABlock / block.TileSumBytes(), 2, 4);
}

v1::Plan MakePlan(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm90Block& block = settings.block;
  const Value tiles = SlotsOfRows(problem, ClusterTileM(block)) *
                      plan::DivideUp(plan::ColumnsOfD(problem), ClusterTileN(block)) *
                      Products(problem) * plan::Min(plan::M(), 1);
  v1::Plan plan = plan::Start(problem);
  AddRequirements(plan, problem, block);
  plan::Require(plan, plan::AtMost(tiles, kMaxBlocks / block.ClusterBlocks()),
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

  const auto add_input = [&](const View& view, const layout::OperandTile& tile, int sharers) {
    Box box = BoxOf(problem, tile, settings.l2_promotion);
    box.outer /= sharers;
    AddTensorMap(step, view, box);
  };
  add_input(block.swapped ? b : a, block.Left(), block.cluster_columns);
  add_input(block.swapped ? a : b, block.Right().Piece(block.RightPieces()), block.cluster_rows);
  AddStripTensors(plan, step, problem, block.strips);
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
