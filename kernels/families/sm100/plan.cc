// The steps of a call.
#include "kernels/families/tma/plan.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "kernels/families/sm100/family.h"

namespace hone::sm100 {
namespace {

using layout::Sm100Block;
using layout::TiledScales;
using plan::Value;

// A box has at most 256 elements along a side, so wide ones let it take several tiles of scales.
constexpr int kScaleElementBytes = 8;
constexpr int kElementsOfScaleTile = TiledScales::kTileBytes / kScaleElementBytes;

// Adds a step that copies scales to `to`, with its first arguments.
Arguments AddCopyOfScales(PlanDraft& draft, std::string name, std::string type, const Value& blocks,
                          int operand, const Value& to, const Value& scales) {
  Arguments params = draft.AddKernel({.name = std::move(name),
                                      .type = std::move(type),
                                      .blocks = blocks * plan::Min(plan::M(), 1),
                                      .threads = TiledScales::kTileLines});
  params.Tensor("from", operand);
  params.I64("to", to);
  params.I64("scales", scales);
  return params;
}

// Its rows are bands of 128 lines. A grouped A's are made by a step that this adds, and so are any
// whose last tile along K has padding.
View ScalesView(PlanDraft& draft, const Problem& problem, const Sm100Block& block, bool of_a) {
  const int operand = OperandIndex(problem, of_a ? kScaleOfA : kScaleOfB);
  plan::RequireRowAlignment(draft.plan, operand, kTmaAlignmentBytes);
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
    view.outer = SlotsOfRows(problem, block.ClusterTileM()) *
                 (block.ClusterTileM() / TiledScales::kTileLines);
    view.address = plan::TakeScratch(draft.plan, view.outer * tiles * TiledScales::kTileBytes);
    view.batches = 1;
    view.leading = view.inner;
    view.batch_stride = 0;
    const Arguments params = AddCopyOfScales(
        draft, "hone_retile_scales",
        absl::Substitute("sm100::RetileScales<$0, $1>", block.ClusterTileM(), block.gathers),
        view.outer, operand, view.address, scales);
    AddGroups(params.Struct("groups"), problem);
    return view;
  }
  const Value is_padded = plan::Min(scales % TiledScales::kTileScales, 1);
  const Value copied_tiles = is_padded * tiles * view.outer * view.batches;
  const Value copy = plan::TakeScratch(draft.plan, copied_tiles * TiledScales::kTileBytes);
  AddCopyOfScales(draft, of_a ? "hone_clear_padding_a" : "hone_clear_padding_b",
                  "sm100::ClearScalePadding", copied_tiles, operand, copy, scales)
      .I64("bands", view.outer);
  view.address = plan::Where(is_padded, copy, view.address);
  view.leading = plan::Where(is_padded, view.inner, view.leading);
  view.batch_stride = plan::Where(is_padded, view.inner * view.outer, view.batch_stride);
  return view;
}

// A map needs a row and an address, which an empty A lacks. No row of it is then read.
void GatherRows(const Problem& problem, MapRecipe& a) {
  const Value rows = plan::RowsOfA(problem);
  const Value of_b =
      plan::DivideUp(plan::AddressOf(kOperandB), kTmaAlignmentBytes) * kTmaAlignmentBytes;
  a.box.by_rows = true;
  a.view.outer = plan::Max(rows, 1);
  a.view.address = plan::Where(plan::Equal(rows, 0), of_b, a.view.address);
}

void RequireScaledHalves(v1::Plan& plan, const Problem& problem, const Sm100Block& block) {
  if (!block.HasHalves() || !block.grids.Exist()) return;
  const int multiple = block.ScaleTiles() > 0 ? TiledScales::kTileLines : block.PieceColumns();
  plan::Require(plan, plan::IsMultiple(plan::ColumnsOfD(problem), multiple),
                absl::StrCat("D's columns are a multiple of ", multiple));
}

}  // namespace

PlanDraft MakePlan(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm100Block& block = settings.block;
  PlanDraft draft(problem);
  RequireScaledHalves(draft.plan, problem, block);
  std::vector<MapRecipe> maps = PlanOperands(draft, problem, target, settings, block);
  if (block.gathers) GatherRows(problem, maps[block.swap_ab ? 1 : 0]);
  if (block.ScaleTiles() > 0) {
    for (const bool is_left : {true, false}) {
      maps.push_back({ScalesView(draft, problem, block, block.IsA(is_left)),
                      {block.ScaleTiles() * kElementsOfScaleTile, 1, 0}});
    }
  }
  const TmaPlan tma(draft, problem, settings, block, std::move(maps), /*sharers=*/1);
  tma.AddMainKernel("sm100",
                    plan::Min(ClusterTilesOfCall(problem, block), ResidentTiles(target, block)),
                    block.Threads(), block.SharedBytes());
  tma.AddFinishingSteps();
  return draft;
}

}  // namespace hone::sm100
