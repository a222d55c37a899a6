#include "kernels/families/common/tile_order.h"

#include "absl/strings/str_cat.h"
#include "kernels/problem/routing.h"
#include "support/arithmetic.h"

namespace hone {

KnobTable TileOrderKnobs(TileOrder& order) {
  return {
      {"raster", HONE_MEMBERS(order.raster), Texts({"n", "m"}),
       "the dimension along which a band of tiles is walked", kFree, 0.006},
      {"raster_group", HONE_MEMBERS(order.raster_group), OneOf({1, 2, 4, 8, 16, 32}),
       "the width of a band, in tiles", kFree, 0.003},
  };
}

void InferTileOrder(const Problem& problem, const KnobSettings& settings, TileOrder& order) {
  const bool is_wide = problem.m() / std::max<int64_t>(problem.groups, 1) <= problem.n();
  settings.Infer(order.raster, is_wide ? Raster::kN : Raster::kM);
}

plan::Value SlotsOfRows(const Problem& problem, int tile_m) {
  const plan::Value tiles = plan::DivideUp(plan::M(), tile_m);
  return problem.is_grouped() ? tiles + plan::Batch() : tiles;
}

plan::Value Products(const Problem& problem) { return problem.is_grouped() ? 1 : plan::Batch(); }

int64_t TilesOfRows(const Problem& problem, int tile_m) {
  if (!problem.is_grouped()) return DivideUp(problem.m(), tile_m) * problem.batch;
  int64_t tiles = 0;
  int64_t start = 0;
  for (const int64_t end : StatedEnds(problem)) {
    tiles += DivideUp(end - start, tile_m);
    start = end;
  }
  return tiles;
}

void AddTileGrid(const Arguments& grid, const Problem& problem, const TileOrder& order, int tile_m,
                 int tile_n) {
  grid.I32("tiles_m", SlotsOfRows(problem, tile_m));
  grid.I32("tiles_n", plan::DivideUp(plan::ColumnsOfD(problem), tile_n));
  grid.I32("batches", Products(problem));
  grid.I32("along_n", order.raster == Raster::kN ? 1 : 0);
  grid.I32("group", order.raster_group);
}

std::string Describe(const TileOrder& order) {
  const bool along_n = order.raster == Raster::kN;
  return absl::StrCat("bands of ", order.raster_group, along_n ? " rows" : " columns",
                      " of tiles, walked back and forth along ", along_n ? "N" : "M");
}

}  // namespace hone
