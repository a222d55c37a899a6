// Which tiles an sm90 block computes, and which part of K.
#pragma once

#include "kernels/device/ptx/sync.cuh"
#include "kernels/device/tile_scheduler.cuh"
#include "kernels/layout/sm90_block.h"

namespace hone::device::sm90 {

// A tile of `grid` is the work of a whole cluster.
struct Sizes {
  TileGrid grid;
  int steps;  // Stages of K for each block. Those past the end of K load zeros.
};

// In tiles of one block.
struct Corner {
  int row;
  int column;
  int batch;
};

// Ranks in a cluster run down its rows, then along its columns, then through the parts of K.
template <layout::Sm90Block block>
class Work {
 public:
  HONE_DEVICE explicit Work(const Sizes& sizes)
      : sizes_(sizes), rank_(block.ClusterBlocks() == 1 ? 0 : ClusterRank()) {}

  HONE_DEVICE int ClusterRow() const { return rank_ % block.cluster_rows; }
  HONE_DEVICE int ClusterColumn() const {
    return rank_ / block.cluster_rows % block.cluster_columns;
  }
  HONE_DEVICE int Part() const { return block.split_k == 1 ? 0 : rank_ / kPeers; }
  HONE_DEVICE int FirstPeerRank() const { return Part() * kPeers; }
  // The block that has the same tile and another part of K.
  HONE_DEVICE int RankOfPart(int part) const { return part * kPeers + rank_ % kPeers; }

  HONE_DEVICE int Steps() const { return sizes_.steps; }
  HONE_DEVICE int FirstK() const { return Part() * Steps() * block.tile_depth; }

  // The block's tiles are First(), First() + Stride(), ... below End().
  HONE_DEVICE static U32 First() { return static_cast<U32>(BlockIndex()) / kClusterBlocks; }
  HONE_DEVICE static U32 Stride() { return static_cast<U32>(BlockCount()) / kClusterBlocks; }
  HONE_DEVICE U32 End() const { return sizes_.grid.Count(); }

  HONE_DEVICE Corner CornerOf(U32 index) const {
    const Tile tile = sizes_.grid.At(index);
    const int row = (block.swapped ? tile.n : tile.m) * block.cluster_rows + ClusterRow();
    const int column = (block.swapped ? tile.m : tile.n) * block.cluster_columns + ClusterColumn();
    return {row, column, tile.batch};
  }

  HONE_DEVICE int TilesInRow() const {
    return (block.swapped ? sizes_.grid.tiles_m : sizes_.grid.tiles_n) * block.cluster_columns;
  }

 private:
  static constexpr int kPeers = block.MulticastBlocks();
  static constexpr int kClusterBlocks = block.ClusterBlocks();

  const Sizes& sizes_;
  U32 rank_;
};

}  // namespace hone::device::sm90
