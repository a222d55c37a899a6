// The TMA copies that put the tiles of A and B in a stage.
#pragma once

#include "kernels/device/ptx/tma.cuh"
#include "kernels/families/tma/work.cuh"

namespace hone::device {

// For one thread. Every copy counts its bytes on the barrier `full`.
template <auto block>
class TileLoader {
 public:
  // `maps` are the left and right operands', and then those of B's later parts, which begin at
  // their `part_starts`. D has `columns` along N.
  HONE_DEVICE TileLoader(const TensorMap* maps, int columns, const Work<block>& work,
                         const int* part_starts = nullptr)
      : maps_(maps),
        part_starts_(part_starts),
        columns_(columns),
        work_(work),
        same_row_(kRowBits << (work.FirstPeerRank() + work.ClusterRow())),
        same_column_(
            kColumnBits << (work.FirstPeerRank() + work.ClusterColumn() * block.cluster_rows)) {}

  // It does nothing for a gathered A, whose rows each kernel brings in its own way.
  HONE_DEVICE void Load(bool is_left, SharedAddress stage, const TileCoord& coord, int k,
                        SharedAddress full) const {
    constexpr int kLeftBytes = block.Left().Bytes();
    if (is_left != block.swap_ab && block.gathers) return;
    const int batch = BatchOf(is_left, coord);
    if (is_left) {
      constexpr int kLineStride = block.LineStride();
      LoadTile<true>(stage, kLineStride * work_.FirstRow(coord), k, batch, full);
    } else {
      LoadTile<false>(stage + kLeftBytes,
                      FirstColumn(coord, block.is_pair ? work_.ClusterRow() : 0), k, batch, full);
    }
  }

  // One box, for this block alone.
  HONE_DEVICE static void LoadBox(SharedAddress to, const TensorMap& map, int x, int y, int z,
                                  SharedAddress full) {
    if constexpr (block.CountedBlocks() == 1) {
      TmaLoad(to, map, x, y, z, full);
    } else {
      TmaLoadInPair(to, map, x, y, z, full);
    }
  }

  // All groups share one A.
  HONE_DEVICE static int BatchOf(bool is_left, const TileCoord& coord) {
    return is_left != block.swap_ab && block.max_groups > 0 ? 0 : coord.batch;
  }

  // The first line of the right operand's first half, or of its second.
  HONE_DEVICE int FirstColumn(const TileCoord& coord, int half) const {
    if constexpr (block.HasHalves() && !block.swap_ab)
      return work_.FirstColumn(coord, block.tile_columns / 2) + half * columns_;
    return work_.FirstColumn(coord, block.tile_columns) + half * (block.tile_columns / 2);
  }

 private:
  // Bits for `count` ranks, `stride` apart.
  static constexpr U32 RankBits(int count, int stride) {
    return count == 0 ? 0 : 1U | RankBits(count - 1, stride) << stride;
  }
  static constexpr U32 kRowBits = RankBits(block.cluster_columns, block.cluster_rows);
  static constexpr U32 kColumnBits = RankBits(block.cluster_rows, 1);

  struct Source {
    int map;
    int line;  // In that map's matrix.
  };

  // No piece of a tile has columns of two parts.
  template <bool is_left>
  HONE_DEVICE Source SourceOf(int line) const {
    Source source = {is_left ? 0 : 1, line};
    if constexpr (is_left == block.swap_ab) {
      HONE_UNROLL
      for (int part = 1; part < block.parts_of_b; ++part) {
        if (line >= part_starts_[part]) source = {1 + part, line - part_starts_[part]};
      }
    }
    return source;
  }

  template <bool is_left>
  HONE_DEVICE void LoadTile(SharedAddress to, int first_line, int k, int batch,
                            SharedAddress full) const {
    constexpr layout::OperandTile kWhole = block.Tile(is_left);
    constexpr layout::OperandTile kPiece = block.Piece(is_left);
    constexpr int kPieces = block.Pieces(is_left);
    constexpr int kSharers = block.Sharers(is_left);
    constexpr int kSliceRows = kPiece.BoxOuter() / kSharers;
    constexpr int kSliceBytes = kPiece.BoxBytes() / kSharers;
    const int slice = is_left ? work_.ClusterColumn() : block.is_pair ? 0 : work_.ClusterRow();
    k /= block.tile_depth / kWhole.depth;  // Two 4-bit values are one element.
    HONE_UNROLL
    for (int piece = 0; piece < kPieces; ++piece, first_line += columns_) {
      const auto [index, line] = SourceOf<is_left>(first_line);
      const TensorMap& map = maps_[index];
      const int y = (kWhole.mn_major ? k : line) + slice * kSliceRows;
      HONE_UNROLL
      for (int box = 0; box < kPiece.Boxes(); ++box) {
        const int x = (kWhole.mn_major ? line : k) + box * kPiece.BoxInner();
        const SharedAddress address = to + kWhole.Offset(piece * kPiece.extent, 0) +
                                      box * kWhole.BoxBytes() + slice * kSliceBytes;
        if constexpr (kSharers == 1) {
          LoadBox(address, map, x, y, batch, full);
        } else {
          TmaLoadMulticast(address, map, x, y, batch, full, is_left ? same_row_ : same_column_);
        }
      }
    }
  }

  const TensorMap* maps_;
  const int* part_starts_;
  int columns_;
  const Work<block>& work_;
  U16 same_row_;  // A bit for the rank of each peer that needs the same left tile.
  U16 same_column_;
};

}  // namespace hone::device
