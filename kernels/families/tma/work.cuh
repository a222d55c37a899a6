// Which tiles a persistent block computes, and which part of K.
#pragma once

#include "kernels/device/group_table.cuh"
#include "kernels/device/ptx/sync.cuh"
#include "kernels/device/tile_scheduler.cuh"
#include "kernels/families/tma/block.h"

namespace hone::device {

// The tiles that would leave most of the last wave idle, each split into parts of K.
struct Tail {
  void* sums;
  U32 first;
  U32 tiles;
  U32 parts;
  int steps;           // Of one part.
  I64 unfolded_parts;  // Those that are left for FinishTail to add.
};

// A tile of `grid` is the work of a whole cluster.
template <bool splits_tail>
struct Sizes {
  TileGrid grid;
  int steps;  // Stages of K for each block. Those past the end of K load zeros.
};

template <>
struct Sizes<true> {
  TileGrid grid;
  int steps;
  Tail tail;
};

// A block's tile.
struct TileCoord {
  int row;  // In tiles, or with groups along M in slots.
  int column;
  int batch;
  int first_m;  // Only with groups: its first row of D, and the end of the group's.
  int end_m;
};

// Ranks in a cluster run down its rows, then along its columns, then through the parts of K.
// `block` derives from layout::TmaBlock.
template <auto block>
class Work {
 public:
  using Sizes = device::Sizes<block.splits_tail>;

  HONE_DEVICE explicit Work(const Sizes& sizes)
      : Work(sizes, block.ClusterBlocks() == 1 ? 0 : ClusterRank()) {}
  HONE_DEVICE Work(const Sizes& sizes, U32 rank) : sizes_(sizes), rank_(rank) {}

  HONE_DEVICE U32 Rank() const { return rank_; }
  HONE_DEVICE int ClusterRow() const { return rank_ % block.cluster_rows; }
  HONE_DEVICE int ClusterColumn() const {
    return rank_ / block.cluster_rows % block.cluster_columns;
  }
  HONE_DEVICE int Part() const { return block.split_k == 1 ? 0 : rank_ / kPeers; }
  HONE_DEVICE int FirstPeerRank() const { return Part() * kPeers; }
  // The block that has the same tile and another part of K.
  HONE_DEVICE int RankOfPart(int part) const { return part * kPeers + rank_ % kPeers; }

  // The block's work has the indices First(), First() + Stride(), ... below End(). Each is a whole
  // tile, or a part of one in the tail.
  HONE_DEVICE static U32 First() { return static_cast<U32>(BlockIndex()) / kClusterBlocks; }
  HONE_DEVICE static U32 Stride() { return static_cast<U32>(BlockCount()) / kClusterBlocks; }
  HONE_DEVICE U32 End() const {
    if constexpr (block.splits_tail) return tail().first + tail().tiles * tail().parts;
    if constexpr (kGrouped) return Table().Count(sizes_.grid);
    return sizes_.grid.Count();
  }

  // Those indices as a range, or one in each `every` of them from `first`.
  template <int every = 1>
  HONE_DEVICE auto Items(U32 first = First()) const {
    return Range<every>{sizes_, first};
  }

  // For one warp, before any thread asks for End() or a tile's coordinates.
  HONE_DEVICE void FindGroups(const Groups& groups, int lane) const { Table().Fill(groups, lane); }

  HONE_DEVICE const Tail& tail() const { return sizes_.tail; }

  HONE_DEVICE bool IsInTail(U32 index) const {
    if constexpr (block.splits_tail) return index >= tail().first;
    return false;
  }

  HONE_DEVICE int Steps(U32 index) const {
    if constexpr (block.splits_tail) {
      if (IsInTail(index)) return tail().steps;
    }
    return sizes_.steps;
  }

  HONE_DEVICE int FirstK(U32 index) const {
    int part = Part();
    if constexpr (block.splits_tail) {
      if (IsInTail(index)) part = (index - tail().first) / tail().tiles;
    }
    return part * Steps(index) * block.tile_depth;
  }

  HONE_DEVICE TileCoord CoordOf(U32 index) const {
    if constexpr (block.splits_tail) {
      if (IsInTail(index)) index = tail().first + (index - tail().first) % tail().tiles;
    }
    if constexpr (kGrouped) {
      const auto [rows, n] = Table().Find(sizes_.grid, index);
      TileCoord coord = InCluster({rows.slot, n, rows.batch});
      coord.first_m = rows.first + (block.swap_ab ? ClusterColumn() * block.tile_columns
                                                  : ClusterRow() * block.tile_rows);
      coord.end_m = rows.end;
      return coord;
    } else {
      return InCluster(sizes_.grid.At(index));
    }
  }

  // The first of the left operand's lines, and of the right one's; with halves, in each half of B.
  HONE_DEVICE static int FirstRow(const TileCoord& coord) {
    return kGrouped && !block.swap_ab ? coord.first_m : coord.row * kOutputRows;
  }
  HONE_DEVICE static int FirstColumn(const TileCoord& coord, int columns) {
    return kGrouped && block.swap_ab ? coord.first_m : coord.column * columns;
  }

  HONE_DEVICE int TilesInRow() const {
    return (block.swap_ab ? sizes_.grid.tiles_m : sizes_.grid.tiles_n) * block.cluster_columns;
  }
  HONE_DEVICE int TilesInColumn() const {
    return (block.swap_ab ? sizes_.grid.tiles_n : sizes_.grid.tiles_m) * block.cluster_rows;
  }

 private:
  static constexpr int kOutputRows = block.OutputRows();
  static constexpr int kPeers = block.Peers();
  static constexpr int kClusterBlocks = block.ClusterBlocks();
  static constexpr bool kGrouped = block.max_groups > 0;

  // It is its own iterator. With a reference to the Work, NVRTC would hoist less out of its loops.
  template <int every>
  struct Range {
    HONE_DEVICE Range begin() const { return *this; }
    HONE_DEVICE Range end() const { return *this; }
    HONE_DEVICE bool operator!=(const Range&) const { return index < Work(sizes, 0).End(); }
    HONE_DEVICE void operator++() { index += every * Stride(); }
    HONE_DEVICE U32 operator*() const { return index; }

    const Sizes& sizes;
    U32 index;
  };

  HONE_DEVICE static auto Table() {
    constexpr int kOffset = block.GroupsOffset();
    return GroupTable<Max(block.max_groups, 32), block.ClusterTileM()>(SharedBase() + kOffset);
  }

  HONE_DEVICE TileCoord InCluster(const Tile& tile) const {
    return {(block.swap_ab ? tile.n : tile.m) * block.cluster_rows + ClusterRow(),
            (block.swap_ab ? tile.m : tile.n) * block.cluster_columns + ClusterColumn(),
            tile.batch};
  }

  const Sizes& sizes_;
  U32 rank_;
};

}  // namespace hone::device
