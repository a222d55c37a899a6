#include "kernels/families/tma/plan.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace hone {
namespace {

using layout::TmaBlock;
using plan::Value;

// Blocks of a cluster that lie past the edge take part too.
PartCounts PartsOf(const Problem& problem, const TmaBlock& block, int sharers) {
  const PartCounts clusters =
      PartsOfTiles(problem, block.swap_ab, block.OutputRows() * block.cluster_rows,
                   block.OutputColumns() * block.cluster_columns);
  const Value across = clusters.of_rows * block.cluster_columns;
  const Value down = clusters.of_columns * (int64_t{block.cluster_rows} * block.split_k * sharers);
  return {.of_rows = across,
          .of_columns = down,
          .of_scalar = across * down,
          .tile_m = block.ClusterTileM()};
}

}  // namespace

int64_t ClusterTiles(const Problem& problem, const TmaBlock& block) {
  return TilesOfRows(problem, block.ClusterTileM()) *
         DivideUp(problem.d.columns, block.ClusterTileN());
}

int64_t StepsOfK(const Problem& problem, const TmaBlock& block) {
  return DivideUp(problem.k(), block.tile_depth * block.split_k);
}

Value ClusterTilesOfCall(const Problem& problem, const TmaBlock& block) {
  // Only groups that have rows have tiles.
  return plan::Min(SlotsOfRows(problem, block.ClusterTileM()), plan::M()) *
         plan::DivideUp(plan::ColumnsOfD(problem), block.ClusterTileN()) * Products(problem);
}

Value StepsOfCall(const TmaBlock& block) {
  return plan::DivideUp(plan::K(), int64_t{block.tile_depth} * block.split_k);
}

std::vector<MapRecipe> PlanOperands(PlanDraft& draft, const Problem& problem, const Target& target,
                                    const TmaSettings& settings, const TmaBlock& block) {
  RequireStagedOperands(draft.plan, problem);
  if (problem.is_grouped()) {
    plan::Require(draft.plan, plan::AtMost(plan::Batch(), block.max_groups),
                  absl::StrCat("there are at most ", block.max_groups, " groups"));
  }
  plan::Require(
      draft.plan,
      plan::AtMost(ClusterTilesOfCall(problem, block), kMaxBlocks / block.ClusterBlocks()),
      "there are under 2^31 tiles");
  std::vector<MapRecipe> maps;
  std::vector<int> operands = {kOperandA};
  for (const PartOfB& part : PartsOfB(problem)) operands.push_back(part.operand);
  for (const int operand : operands) {
    const bool is_part = operand != kOperandA && problem.has_parts();
    if (is_part) plan::RequireRowAlignment(draft.plan, operand, kTmaAlignmentBytes);
    const View view =
        is_part ? ViewOf(problem, operand) : AlignedView(draft, problem, target, operand);
    RequireShortBatches(draft.plan, operand, view);
    const bool is_left = block.IsA(true) == (operand == kOperandA);
    const layout::OperandTile piece = block.Piece(is_left);
    maps.push_back({view,
                    {.inner = piece.BoxInner(),
                     .outer = piece.BoxOuter() / block.Sharers(is_left),
                     .swizzle_bytes = piece.swizzle_bytes,
                     .l2_promotion_bytes = settings.l2_promotion,
                     .rounds_to_tf32 = problem.a.type == DType::kTF32,
                     .wide_chunks = piece.wide_chunks}});
  }
  if (block.swap_ab) std::swap(maps[0], maps[1]);
  return maps;
}

TmaPlan::TmaPlan(PlanDraft& draft, const Problem& problem, const TmaSettings& settings,
                 const TmaBlock& block, std::vector<MapRecipe> maps, int sharers)
    : draft_(draft),
      problem_(problem),
      settings_(settings),
      block_(block),
      maps_(std::move(maps)),
      epilogue_(draft, problem, block.swap_ab, PartsOf(problem, block, sharers),
                block.strips.IsAtomic()) {
  AddStagedTensors(block.strips.stores);
  AddStagedTensors(block.strips.loads);
  for (const epilogue::Port& port : PortsOf(*problem.epilogue).outputs) {
    if ((block.strips.paired >> port.tensor & 1) == 0) continue;
    plan::RequireRowAlignment(draft.plan, kOperandD + port.tensor, 2 * SizeBytes(port.type));
  }
  for (const epilogue::Port& port : PortsOf(*problem.epilogue).inputs) {
    if ((block.strips.aligned_sums >> port.tensor & 1) == 0) continue;
    plan::RequireRowAlignment(draft.plan, kOperandD + port.tensor,
                              layout::kRowSumRun * SizeBytes(port.type));
  }
}

void TmaPlan::AddStagedTensors(const layout::StagingRing& ring) {
  for (const epilogue::Tensor& tensor : problem_.epilogue->tensors) {
    if (!ring.Has(tensor.port.tensor)) continue;
    const int operand = kOperandD + tensor.port.tensor;
    const View view = ViewOf(problem_, operand);
    plan::RequireRowAlignment(draft_.plan, operand, kTmaAlignmentBytes);
    RequireShortBatches(draft_.plan, operand, view);
    if (tensor.is_output()) {
      plan::Require(draft_.plan,
                    plan::IsMultiple(view.inner * view.element_bytes, kTmaAlignmentBytes),
                    absl::StrCat("the contiguous dimension of ", tensor.name, " is a multiple of ",
                                 kTmaAlignmentBytes, " bytes"));
    }
    const layout::StagingTile tile = block_.strips.TileOf(tensor.port);
    maps_.push_back({view,
                     {.inner = tile.BoxInner(),
                      .outer = tile.BoxOuter(),
                      .swizzle_bytes = tile.SwizzleBytes(),
                      .by_rows = block_.strips.scatters}});
  }
}

void TmaPlan::AddMainKernel(absl::string_view family, const Value& clusters, int threads,
                            int shared_bytes, const std::optional<TailValues>& tail) const {
  AddKernel(
      {.name = absl::StrCat("hone_", family),
       .type = absl::StrCat(family, "::Kernel<Spec>"),
       .blocks = clusters * block_.ClusterBlocks(),
       .threads = threads,
       .cluster_blocks = block_.ClusterBlocks(),
       .shared_bytes = shared_bytes,
       // With atomics, the step before only starts a reduction, and began after all earlier work.
       .overlaps_previous = block_.strips.IsAtomic() || block_.Overlaps()},
      tail);
}

void TmaPlan::AddKernel(const KernelLaunch& launch, const std::optional<TailValues>& tail) const {
  const Arguments params = draft_.AddKernel(launch);
  for (size_t i = 0; i < maps_.size(); ++i)
    WriteTensorMap(maps_[i], params.TensorMap(absl::StrCat("maps[", i, "]")));
  AddTileGrid(params.Struct("sizes.grid"), problem_, settings_.order, block_.ClusterTileM(),
              block_.ClusterTileN());
  params.I32("sizes.steps", StepsOfCall(block_));
  if (tail) {
    params.I64("sizes.tail.sums", tail->sums);
    params.I32("sizes.tail.first", tail->first);
    params.I32("sizes.tail.tiles", tail->tiles);
    params.I32("sizes.tail.parts", tail->parts);
    params.I32("sizes.tail.steps", tail->steps);
    params.I64("sizes.tail.unfolded_parts", tail->unfolded_parts);
  }
  epilogue_.AddArguments(params);
  AddScales(params.Struct("direct.scales"), problem_);
  const View& a = maps_[block_.swap_ab ? 1 : 0].view;
  params.Tensor("direct.a", {a.address, a.leading * a.element_bytes});
  const View& b = maps_[block_.swap_ab ? 0 : 1].view;
  params.Tensor("direct.b",
                {b.address, b.leading * b.element_bytes, b.batch_stride * b.element_bytes});
  params.I64("direct.k", plan::K());
  params.I64("direct.b_line_bytes", b.inner * b.element_bytes);
  int index = 0;
  for (const PartOfB& part : PartsOfB(problem_))
    params.I32(absl::StrCat("part_starts[", index++, "]"), part.first);
}

}  // namespace hone
