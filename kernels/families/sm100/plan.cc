// The steps of a call.
#include "kernels/families/tma/plan.h"
#include "absl/strings/str_cat.h"
#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/sm100/family.h"
#include "kernels/families/tma/tensor_maps.h"

namespace hone::sm100 {
namespace {

using layout::Sm100Block;
using layout::TiledScales;
using plan::Value;

// A box has at most 256 elements along a side, so wide ones let it take several tiles of scales.
constexpr int kScaleElementBytes = 8;
constexpr int kElementsOfScaleTile = TiledScales::kTileBytes / kScaleElementBytes;

// Adds a step that copies scales to `to`, with its first arguments.
v1::KernelStep& AddCopyOfScales(v1::Plan& plan, const char* kernel, const Value& blocks,
                                int operand, const Value& to, const Value& scales) {
  v1::KernelStep& step = *plan.add_steps()->mutable_kernel();
  step.set_name(kernel);
  step.set_threads(TiledScales::kTileLines);
  *step.mutable_blocks() = (blocks * plan::Min(plan::M(), 1)).formula();
  plan::AddTensor(step, operand);
  plan::AddI64(step, to);
  plan::AddI64(step, scales);
  return step;
}

// Its rows are bands of 128 lines. A grouped A's are made by a step that this adds, and so are any
// whose last tile along K has padding.
View ScalesView(v1::Plan& plan, const Problem& problem, const Sm100Block& block, bool of_a) {
  const int operand = OperandIndex(problem, of_a ? kScaleOfA : kScaleOfB);
  plan::RequireRowAlignment(plan, operand, kTmaAlignmentBytes);
  const Value scales = plan::DivideUp(plan::K(), block.grids.b.depth);
  const Value tiles = plan::DivideUp(scales, TiledScales::kTileScales);
  View view = {.address = plan::AddressOf(operand),
               .inner = tiles * kElementsOfScaleTile,
               .outer = plan::DivideUp(of_a ? plan::M() : plan::N(), TiledScales::kTileLines),
               .batches = plan::Batch(),
               .leading = plan::DivideUp(plan::Leading(operand), kScaleElementBytes),
               .batch_stride = plan::DivideUp(plan::BatchStride(operand), kScaleElementBytes),
               .element_bytes = kScaleElementBytes};
  if (of_a && Retiles(block)) {
    view.outer = SlotsOfRows(problem, TileM(block)) * (TileM(block) / TiledScales::kTileLines);
    view.address = plan::TakeScratch(plan, view.outer * tiles * TiledScales::kTileBytes);
    view.batches = 1;
    view.leading = view.inner;
    view.batch_stride = 0;
    AddGroups(AddCopyOfScales(plan, kRetileKernelName, view.outer, operand, view.address, scales),
              problem);
    return view;
  }
  const Value is_padded = plan::Min(scales % TiledScales::kTileScales, 1);
  const Value copied_tiles = is_padded * tiles * view.outer * view.batches;
  const Value copy = plan::TakeScratch(plan, copied_tiles * TiledScales::kTileBytes);
  plan::AddI64(AddCopyOfScales(plan, kClearKernelName, copied_tiles, operand, copy, scales),
               view.outer);
  view.address = plan::Where(is_padded, copy, view.address);
  view.leading = plan::Where(is_padded, view.inner, view.leading);
  view.batch_stride = plan::Where(is_padded, view.inner * view.outer, view.batch_stride);
  return view;
}

// What the loader's maps hold, in order.
std::vector<std::pair<View, Box>> Inputs(v1::Plan& plan, const Problem& problem,
                                         const Target& target, const Settings& settings) {
  const Sm100Block& block = settings.block;
  std::vector<std::pair<View, Box>> inputs;
  for (const bool is_left : {true, false}) {
    const bool is_a = is_left != block.swapped;
    View view = InputView(plan, problem, target, is_a ? kOperandA : kOperandB);
    Box box = BoxOf(problem, is_left ? block.Left() : block.Right().Piece(block.RightPieces()),
                    settings.l2_promotion);
    box.by_rows = is_a && block.gathers;
    if (box.by_rows) {
      // A map needs a row and an address, which an empty A lacks. No row of it is then read.
      const Value rows = plan::RowsOfA(problem);
      view.outer = plan::Max(rows, 1);
      const Value of_b =
          plan::DivideUp(plan::AddressOf(kOperandB), kTmaAlignmentBytes) * kTmaAlignmentBytes;
      view.address = plan::Where(plan::Equal(rows, 0), of_b, view.address);
    }
    inputs.emplace_back(view, box);
  }
  if (block.ScaleTiles() == 0) return inputs;
  for (const bool is_left : {true, false}) {
    inputs.emplace_back(ScalesView(plan, problem, block, is_left != block.swapped),
                        Box{block.ScaleTiles() * kElementsOfScaleTile, 1, 0});
  }
  return inputs;
}

void RequireScaledHalves(v1::Plan& plan, const Problem& problem, const Sm100Block& block) {
  if (!block.HasHalves() || !block.grids.Exist()) return;
  const int multiple = block.ScaleTiles() > 0 ? TiledScales::kTileLines : block.PieceColumns();
  plan::Require(plan, plan::IsMultiple(plan::ColumnsOfD(problem), multiple),
                absl::StrCat("D's columns are a multiple of ", multiple));
}

// The second block of a pair takes part even where it lies past the edge.
PartCounts PartsOf(const Problem& problem, const Sm100Block& block) {
  PartCounts parts = PartsOfTiles(problem, block.swapped, block.tile_rows * block.cluster_rows,
                                  block.OutputColumns());
  parts.of_columns = parts.of_columns * block.cluster_rows;
  parts.of_scalar = parts.of_rows * parts.of_columns;
  parts.tile_m = TileM(block);
  return parts;
}

}  // namespace

v1::Plan MakePlan(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm100Block& block = settings.block;
  const Value tiles = SlotsOfRows(problem, TileM(block)) *
                      plan::DivideUp(plan::ColumnsOfD(problem), TileN(block)) * Products(problem) *
                      plan::Min(plan::M(), 1);
  v1::Plan plan = plan::Start(problem);
  RequireTmaLimits(plan, problem, block.max_groups);
  RequireScaledHalves(plan, problem, block);
  plan::Require(plan, plan::AtMost(tiles, kMaxBlocks / block.cluster_rows),
                "there are under 2^31 tiles");
  const std::vector<std::pair<View, Box>> inputs = Inputs(plan, problem, target, settings);
  const EpiloguePlan epilogue(plan, problem, block.swapped, PartsOf(problem, block),
                              block.strips.atomic);

  v1::KernelStep& step = *plan.add_steps()->mutable_kernel();
  step.set_name(kKernelName);
  step.set_overlaps_previous(block.strips.atomic || block.overlaps);
  *step.mutable_blocks() =
      (plan::Min(tiles, ResidentTiles(target, block)) * block.cluster_rows).formula();
  step.set_threads(block.Threads());
  step.set_cluster_blocks(block.cluster_rows);
  step.set_shared_bytes(block.SharedBytes());
  for (const auto& [view, box] : inputs) AddTensorMap(step, view, box);
  AddStripTensors(plan, step, problem, block.strips);
  AddTileGrid(step, problem, settings.order, TileM(block), TileN(block));
  plan::AddI32(step, plan::DivideUp(plan::K(), block.tile_depth));
  epilogue.AddArguments(step);
  AddScales(step, problem);
  plan::AddI32(step, plan::K());
  epilogue.AddFinishingSteps();
  return plan;
}

}  // namespace hone::sm100
