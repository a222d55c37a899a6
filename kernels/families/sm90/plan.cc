// How a config divides a problem, and the steps of a call.
#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/substitute.h"
#include "kernels/families/sm90/family.h"

namespace hone::sm90 {
namespace {

using layout::Sm90Block;
using plan::Value;

Value Clusters(const Value& tiles, int resident, Persistence persistence) {
  if (persistence == Persistence::kNone) return tiles;
  if (persistence == Persistence::kFull) return plan::Min(tiles, resident);
  return plan::DivideUp(tiles, plan::DivideUp(tiles, resident));
}

// Of one part of all the tail's tiles.
Value PartBytes(const Sm90Block& block, const Value& split_tiles) {
  return split_tiles * (int64_t{block.ClusterBlocks()} * block.TileSumBytes());
}

Value Folds(const Sm90Block& block, const Value& parts) {
  return plan::AtMost(MaxUnfoldedParts(block) + 1, parts);
}

// Splits the last wave's tiles along K, as TailOf() does, for the sizes of each call. It takes
// scratch for their sums. See split_tail.cuh.
TailValues PlanTail(v1::Plan& plan, const Settings& settings, const Value& tiles, int resident) {
  const Sm90Block& block = settings.block;
  const Value steps = StepsOfCall(block);
  const Value left_over = tiles % resident;
  const Value room = plan::DivideUp(resident + 1, left_over) - 1;
  const Value part_steps = plan::DivideUp(steps, plan::Min(room, settings.split_tail));
  const Value parts = plan::DivideUp(steps, part_steps);
  const Value split_tiles = left_over * plan::AtMost(2, parts);
  return {.sums = plan::TakeScratch(plan, PartBytes(block, split_tiles) * parts),
          .first = tiles - split_tiles,
          .tiles = split_tiles,
          .parts = parts,
          .steps = part_steps,
          .unfolded_parts = plan::Max(1, parts * (1 - Folds(block, parts)))};
}

void AddFoldOfTail(PlanDraft& draft, const Problem& problem, const Sm90Block& block,
                   const TailValues& tail) {
  constexpr int kThreads = 128;
  const Value vectors = plan::DivideUp(PartBytes(block, tail.tiles), 4 * sizeof(float));
  const Arguments params =
      draft.AddKernel({.name = "hone_fold_tail",
                       .type = absl::Substitute("sm90::FoldTail<$0, $1>", kThreads,
                                                SourceName(AccumulatorType(problem.a.type))),
                       .blocks = plan::DivideUp(vectors, kThreads) * Folds(block, tail.parts),
                       .threads = kThreads,
                       .overlaps_previous = true});
  params.I64("sums", tail.sums);
  params.I32("part_vectors", vectors);
  params.I32("parts", tail.parts);
}

// Of A. Where they are not aligned the kernel leaves the map alone, which then only has to be
// valid.
MapRecipe MapOfScales(const Problem& problem, const layout::ScaleTile& tile) {
  constexpr int kAlignWords = kTmaAlignmentBytes / layout::kScaleWordBytes;
  const plan::Tensor scales = plan::TensorOf(OperandIndex(problem, kScaleOfA));
  return {{.address = scales.address - scales.address % kTmaAlignmentBytes,
           .inner = plan::M(),
           .outer = plan::DivideUp(plan::K(), tile.grid.depth),
           .batches = plan::Batch(),
           .leading = plan::RoundUp(scales.leading, kAlignWords),
           .batch_stride = plan::RoundUp(scales.batch_stride, kAlignWords),
           .element_bytes = layout::kScaleWordBytes},
          {.inner = tile.extent, .outer = tile.Rows(), .swizzle_bytes = 0}};
}

}  // namespace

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

PlanDraft MakePlan(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm90Block& block = settings.block;
  PlanDraft draft(problem);
  RequireScaleStage(draft.plan, problem, block.scales);
  if (block.gathers) {
    const Value leading_bytes = plan::Leading(kOperandA) * SizeBytes(problem.a.type);
    plan::Require(draft.plan, plan::AtMost(leading_bytes, kMaxLeadingBytes),
                  "gathered rows are under 4 GiB apart");
  }
  std::vector<MapRecipe> maps = PlanOperands(draft, problem, target, settings, block);
  if (block.scales.by_tma) maps.push_back(MapOfScales(problem, block.ScalesOfA()));
  const TmaPlan tma(draft, problem, settings, block, std::move(maps), block.ConsumersPerTile());

  const int resident = ResidentClusters(target, block);
  const Value tiles = ClusterTilesOfCall(problem, block);
  std::optional<TailValues> tail;
  if (block.splits_tail) tail = PlanTail(draft.plan, settings, tiles, resident);
  const Value items = tail ? tail->first + tail->tiles * tail->parts : tiles;
  tma.AddMainKernel("sm90", Clusters(items, resident, settings.persistence), block.Threads(),
                    block.SharedBytes(), tail);
  if (tail) {
    AddFoldOfTail(draft, problem, block, *tail);
    tma.AddKernel({.name = "hone_finish_tail",
                   .type = "sm90::Kernel<Spec>::FinishTail",
                   .blocks = tail->tiles * block.ClusterBlocks(),
                   .threads = block.consumers * layout::kWarpgroupThreads,
                   .shared_bytes = block.strips.Bytes(),
                   .overlaps_previous = true},
                  tail);
  }
  tma.AddFinishingSteps();
  return draft;
}

}  // namespace hone::sm90
