// The knobs of kernels/device/tile_scheduler.cuh. They are run-time arguments, so changing them
// needs no compile.
#pragma once

#include <string>

#include "kernels/families/common/knob_table.h"
#include "kernels/families/common/plan_draft.h"

namespace hone {

// A band is rows of tiles walked along N, or columns of tiles walked along M.
enum class Raster : uint8_t { kN, kM };

struct TileOrder {
  Raster raster = Raster::kN;
  int raster_group = 8;
};

KnobTable TileOrderKnobs(TileOrder& order);

// The band's operand stays in L2 while the other streams past. `order` lies in `settings`.
void InferTileOrder(const Problem& problem, const KnobSettings& settings, TileOrder& order);

// The tiles along M, or with groups the slots of kernels/device/groups.cuh.
plan::Value SlotsOfRows(const Problem& problem, int tile_m);

// The batch. Groups make one product.
plan::Value Products(const Problem& problem);

// For estimates: the tiles along M of every batch, or of every group as the problem spreads them.
int64_t TilesOfRows(const Problem& problem, int tile_m);

// Adds a device::TileGrid whose tiles are `tile_m` by `tile_n` elements of D.
void AddTileGrid(const Arguments& grid, const Problem& problem, const TileOrder& order, int tile_m,
                 int tile_n);

std::string Describe(const TileOrder& order);

}  // namespace hone
