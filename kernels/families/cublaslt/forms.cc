#include "kernels/families/cublaslt/forms.h"

#include <algorithm>

#include "absl/strings/substitute.h"
#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/common/tile_order.h"

namespace hone::cublaslt {
namespace {

constexpr int kVectorBytes = 16;

layout::PassTile TileOfPass(const Problem& problem) {
  // Few rows make many blocks for a small problem, and many make few parts of a reduction.
  layout::PassTile tile = {
      .columns = 256, .width = 8, .threads = 256, .swapped = FollowingDSwaps(problem)};
  tile.rows = (tile.swapped ? problem.n() : problem.m()) < 1024 ? 8 : 32;
  tile.aligned = AlignedTensors(problem, tile.swapped);
  return tile;
}

bool ProductIsAligned(const Problem& problem) {
  const int64_t columns = FollowingDSwaps(problem) ? problem.m() : problem.d.columns;
  return problem.epilogue->pairing != epilogue::Pairing::kAlternate &&
         columns * SizeBytes(AccumulatorType(problem.a.type)) % kVectorBytes == 0;
}

}  // namespace

std::string PassSource(const Problem& problem) {
  PlanDraft draft(problem);
  AddProductAndPass(draft, problem, {});
  return draft.Source(kPassHeader, EpilogueSource(problem),
                      absl::Substitute("  static constexpr layout::PassTile kTile = $0;\n",
                                       SourceOf(TileOfPass(problem))));
}

void AddProductAndPass(PlanDraft& draft, const Problem& problem, v1::CublasltStep step) {
  const layout::PassTile tile = TileOfPass(problem);
  const int sum_bytes = SizeBytes(AccumulatorType(problem.a.type));
  const plan::Value product =
      plan::TakeScratch(draft.plan, plan::M() * plan::N() * plan::Batch() * sum_bytes);
  *step.mutable_product() = product.formula();
  step.set_product_column_major(tile.swapped);
  *draft.plan.add_steps()->mutable_cublaslt() = std::move(step);

  const PartCounts tiles = PartsOfTiles(problem, tile.swapped, tile.rows, tile.columns);
  const EpiloguePlan epilogue(draft, problem, tile.swapped, tiles);
  const Arguments params =
      draft.AddKernel({.name = "hone_pass",
                       .type = absl::Substitute("EpiloguePass<Epilogue, Spec::kTile, $0, $1>",
                                                ProductIsAligned(problem),
                                                SourceName(AccumulatorType(problem.a.type))),
                       .blocks = tiles.of_scalar * plan::Batch(),
                       .threads = tile.threads,
                       .shared_bytes = tile.SpareSums() * SizeBytes(problem.epilogue->real())});
  params.I64("product", product);
  epilogue.AddArguments(params);
  AddTileGrid(params.Struct("grid"), problem, {tile.swapped ? Raster::kM : Raster::kN, 1},
              tile.swapped ? tile.columns : tile.rows, tile.swapped ? tile.rows : tile.columns);
  epilogue.AddFinishingSteps();
}

}  // namespace hone::cublaslt
