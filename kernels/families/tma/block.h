// What the blocks of Hopper and Blackwell share: their tile, their cluster and their operands'
// stages.
#pragma once

#include "kernels/layout/operand_tile.h"
#include "kernels/layout/strip_layout.h"
#include "kernels/layout/wgmma_descriptor.h"

namespace hone::layout {

// What a block does while the kernel before it in its stream still runs.
enum class HeadStart : unsigned char {
  kNone,
  kSetup,  // Sets itself up.
  kB,      // Also fills its stages with B.
};

// The block computes left * right, in the tensor cores' terms: "rows" run along the left operand
// and "columns" along the right one. Those are A and B, or with `swap_ab` the transposes of B and
// A.
struct TmaBlock {
  int tile_rows = 0;
  int tile_columns = 0;
  int tile_depth = 0;
  bool swap_ab = false;
  bool left_mn_major = false;
  bool right_mn_major = false;
  int smem_swizzle = 0;  // In bytes.
  int stages = 0;
  int cluster_rows = 1;
  int cluster_columns = 1;
  // The cluster's rows are Blackwell's pair. Each block then has the sums of all columns, but loads
  // only half of the right operand. Other clusters share their operands by multicast.
  bool is_pair = false;
  int split_k = 1;
  bool splits_tail = false;
  HeadStart head_start = HeadStart::kNone;
  epilogue::Pairing pairing = epilogue::Pairing::kNone;
  StripLayout strips;
  int left_bits = 16;  // Of a value in memory. A narrower left operand is widened.
  int right_bits = 16;
  bool interleaved = false;  // Of those weights.
  int max_groups = 0;
  bool gathers = false;
  int parts_of_b = 1;

  constexpr bool Overlaps() const { return head_start != HeadStart::kNone; }
  constexpr bool Widens() const { return left_bits < right_bits; }
  constexpr bool HasHalves() const { return pairing == epilogue::Pairing::kHalves; }
  constexpr int InstructionDepth() const { return kWgmmaDepthBytes * 8 / right_bits; }
  constexpr bool PairsRows() const { return swap_ab && pairing != epilogue::Pairing::kNone; }
  constexpr int OutputRows() const { return tile_rows / (PairsRows() ? 2 : 1); }
  constexpr int OutputColumns() const {
    return tile_columns / (swap_ab || pairing == epilogue::Pairing::kNone ? 1 : 2);
  }

  // If rows are paired, each span of the accumulators' rows has the pairs' first members in its
  // first half, and their second members in the other.
  constexpr unsigned MemberOf(unsigned row) const {
    return PairsRows() ? row % strips.span_rows / (strips.span_rows / 2) : 0;
  }
  constexpr unsigned OutputRowOf(unsigned row) const {
    const unsigned half = strips.span_rows / 2;
    return PairsRows() ? row / strips.span_rows * half + row % half : row;
  }
  // Where such a row's operand lies in the stage, and how far the next row's is from it. wgmma
  // reads lines in order, so only widened weights have spans shorter than the tile, or alternate
  // lines.
  constexpr int LineStride() const { return PairsRows() && !HasHalves() ? 2 : 1; }
  constexpr unsigned LineOf(unsigned row) const {
    return OutputRowOf(row) * LineStride() + MemberOf(row) * (HasHalves() ? OutputRows() : 1);
  }

  // Peers share operands. A cluster has one group of them for each part of K.
  constexpr int Peers() const { return cluster_rows * cluster_columns; }
  constexpr int ClusterBlocks() const { return Peers() * split_k; }
  constexpr int PairBlocks() const { return is_pair ? 2 : 1; }
  // The blocks whose bytes one barrier counts. Warps that widen need one in their own block.
  constexpr int CountedBlocks() const { return Widens() ? 1 : PairBlocks(); }
  // The part of D that a cluster computes at once.
  constexpr int ClusterTileM() const {
    return swap_ab ? tile_columns * cluster_columns : tile_rows * cluster_rows;
  }
  constexpr int ClusterTileN() const {
    return swap_ab ? OutputRows() * cluster_rows : OutputColumns() * cluster_columns;
  }

  constexpr OperandTile Left() const {
    return Widens() ? TileOfValues(tile_rows, tile_depth, false, left_bits)
                    : TileOf(tile_rows, left_mn_major);
  }
  constexpr OperandTile Right() const {
    return TileOf(tile_columns / PairBlocks(), right_mn_major);
  }
  constexpr OperandTile Tile(bool is_left) const { return is_left ? Left() : Right(); }
  constexpr bool IsA(bool is_left) const { return is_left != swap_ab; }
  // With halves, B's tile is two pieces: the same columns of each half of B. Each block of a
  // pair loads one of them.
  constexpr int Pieces(bool is_left) const {
    return !IsA(is_left) && HasHalves() ? 2 / PairBlocks() : 1;
  }
  constexpr OperandTile Piece(bool is_left) const { return Tile(is_left).Piece(Pieces(is_left)); }
  // The blocks that each load a slice of every box, and multicast it to the others.
  constexpr int Sharers(bool is_left) const {
    return is_left ? cluster_columns : cluster_rows / PairBlocks();
  }

  // Of the groups' ends in shared memory.
  constexpr int GroupsBytes() const { return max_groups > 0 ? 8 * (max_groups + 1) : 0; }

  constexpr OperandTile TileOf(int extent, bool mn_major) const {
    const int element_bytes = DivideUp(right_bits, 8);
    const bool wide_chunks = mn_major && element_bytes == 4;
    return {extent,        tile_depth * right_bits / 8 / element_bytes,
            mn_major,      wide_chunks ? 128 : smem_swizzle,
            element_bytes, wide_chunks};
  }
};

}  // namespace hone::layout
