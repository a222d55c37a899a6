#include "kernels/families/tile_order.h"

#include "absl/strings/str_cat.h"
#include "kernels/families/knob_values.h"
#include "kernels/launch/plan_builder.h"

namespace hone {

std::vector<Knob> TileOrderKnobs() {
  return {
      {"raster", "the dimension along which a band of tiles is walked", {"n", "m"}, false, 0.006},
      {"raster_group", "the width of a band, in tiles", Values({1, 2, 4, 8, 16, 32}), false, 0.003},
  };
}

TileOrder ReadTileOrder(const Problem& problem, const Config& config) {
  return {.along_n = WordKnob(config, "raster", problem.m() <= problem.n() ? "n" : "m") == "n",
          .group = IntKnob(config, "raster_group", TileOrder().group)};
}

void WriteTileOrder(const TileOrder& order, Config& config) {
  config.Set("raster", order.along_n ? "n" : "m");
  config.Set("raster_group", absl::StrCat(order.group));
}

void AddTileGrid(v1::KernelStep& step, const Problem& problem, const TileOrder& order, int tile_m,
                 int tile_n) {
  plan::AddI32(step, plan::DivideUp(plan::M(), tile_m));
  plan::AddI32(step, plan::DivideUp(plan::ColumnsOfD(problem), tile_n));
  plan::AddI32(step, plan::Batch());
  plan::AddI32(step, order.along_n ? 1 : 0);
  plan::AddI32(step, order.group);
}

std::string Describe(const TileOrder& order) {
  return absl::StrCat("bands of ", order.group, order.along_n ? " rows" : " columns",
                      " of tiles, walked back and forth along ", order.along_n ? "N" : "M");
}

}  // namespace hone
