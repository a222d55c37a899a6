// Where a warp's strips of a tile lie in D.
#pragma once

#include "kernels/device/epilogue/strip_epilogue.cuh"
#include "kernels/families/tma/work.cuh"

namespace hone::device {

// The warp has every `stride`th strip from `first_strip`, and writes those for which
// `stores(strip)` holds. `sharers` warpgroups divide the tile's rows, and each makes a part of
// every reduction.
template <int stride, int sharers, typename E, auto block, typename Stores>
HONE_DEVICE WarpTile<block.strips.strips> PlaceTile(const EpilogueParams<E>& sizes,
                                                    const Work<block>& work, const TileCoord& coord,
                                                    int first_strip, Stores stores) {
  const int row = work.FirstRow(coord);
  const int column = work.FirstColumn(coord, block.strips.columns);
  const int end_row = E::kGrouped && !block.swap_ab ? coord.end_m : sizes.rows;
  const int end_column = E::kGrouped && block.swap_ab ? coord.end_m : sizes.columns;
  constexpr int kOutputRows = block.OutputRows();
  const int rows = Min(end_row - row, +kOutputRows);
  const int sharer = first_strip / (block.strips.strips * layout::kWarpgroupWarps);
  const I64 part = (I64{coord.row} * block.split_k + work.Part()) * sharers + sharer;
  // The parts of a group's reduction are those of its slots, which are columns if swapped.
  const I64 part_of_scalar =
      E::kGrouped && block.swap_ab
          ? I64{coord.column} * work.TilesInColumn() * block.split_k * sharers + part
          : part * work.TilesInRow() + coord.column;
  WarpTile<block.strips.strips> tile = {.batch = coord.batch,
                                        .part_of_rows = coord.column,
                                        .part_of_columns = part,
                                        .part_of_scalar = part_of_scalar};
  HONE_UNROLL
  for (int i = 0; i < block.strips.strips; ++i) {
    const int strip = first_strip + i * stride;
    constexpr auto kBlock = block;
    const int offset = static_cast<int>(kBlock.OutputRowOf(strip * layout::kStripRows));
    const bool is_busy = stores(strip) && kBlock.MemberOf(strip * layout::kStripRows) == 0;
    tile.strips[i] = {row + offset, column, is_busy ? rows - offset : 0, end_column - column};
  }
  return tile;
}

}  // namespace hone::device
