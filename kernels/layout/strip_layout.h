// How a block's warps take their accumulators through an epilogue, and the shared memory for that.
#pragma once

#include "kernels/epilogue/port.cuh"
#include "kernels/layout/staging_tile.h"
#include "support/arithmetic.h"

namespace hone::layout {

inline constexpr int kMbarrierBytes = 8;
// The terms of a row sum that a lane loads at once.
inline constexpr int kRowSumRun = 4;

// A warp's ring of buffers, each with a staging tile for every tensor that uses the ring.
struct StagingRing {
  int buffers = 0;
  unsigned tensors = 0;  // A bit for each.
  int tile_bytes = 0;    // Of the largest.

  constexpr bool Has(int tensor) const { return (tensors >> tensor & 1) != 0; }
  constexpr int SlotOf(int tensor) const {
    return tensor == 0 ? 0 : SlotOf(tensor - 1) + (Has(tensor - 1) ? 1 : 0);
  }
  constexpr int Tensors() const { return CountBits(tensors); }
  constexpr int BufferBytes() const { return Tensors() * tile_bytes; }
  constexpr int WarpBytes() const { return buffers * BufferBytes(); }

  static constexpr int CountBits(unsigned bits) {
    return bits == 0 ? 0 : 1 + CountBits(bits & (bits - 1));
  }
};

// How the tiles' results of a reduction are combined.
enum class Reduce : unsigned char { kParts, kAtomic };

// Columns are those of the outputs: half the product's, if the epilogue pairs them and they
// are not `swapped`.
struct StripLayout {
  int warps = 0;
  int strips = 0;         // Of each warp.
  int rows = kStripRows;  // Those of a strip that the tile can have.
  int columns = 0;
  int store_tile = kGroupColumns;    // The columns of a chunk, which is stored at once.
  int span_columns = kGroupColumns;  // The fewest that hold whole chunks and whole blocks.
  bool swapped = false;
  // Where N runs along the rows, these three say how far the epilogue reaches across them.
  int second_rows = 0;         // From a row to its partner or its other half. Zero for none.
  int block_rows = 0;          // The widest block that it reduces.
  int span_rows = kStripRows;  // The fewest that hold whole strips, pairs and blocks.
  StagingRing stores;
  StagingRing loads;
  unsigned paired = 0;        // By tensor: direct stores write two columns at once.
  unsigned aligned_sums = 0;  // By tensor: each run of a row sum is one load.
  int row_sums = 0;
  bool is_crowded = false;  // The accumulators leave a thread under 50 registers.
  int column_vectors = 0;
  int column_reductions = 0;
  int scalar_reductions = 0;
  Reduce reduce = Reduce::kParts;
  bool scatters = false;  // Staged rows go where their indices say, which only Blackwell can do.

  constexpr StagingTile TileOf(epilogue::Port port) const {
    return {store_tile, SizeBytes(port.type), port.column_major != swapped};
  }
  constexpr bool IsAtomic() const { return reduce == Reduce::kAtomic; }
  // Whether a chunk takes more registers than D's values alone.
  constexpr bool IsBusy() const {
    return stores.Tensors() + loads.Tensors() + column_vectors + row_sums + ReductionSums() > 1;
  }
  constexpr int ChunksInStrip() const { return columns / store_tile; }
  // Those of a warp whose inputs are loaded only once the epilogue has freed a buffer.
  constexpr int LateChunks() const {
    return loads.buffers == 0 ? 0 : Max(strips * ChunksInStrip() - loads.buffers, 0);
  }
  constexpr int VectorBytes() const { return column_vectors * columns * 4; }
  constexpr int ReductionSums() const { return column_reductions * columns + scalar_reductions; }

  // A warp's bytes for the sums that pass between the warps of a warpgroup.
  constexpr int ExchangeBytes() const {
    const bool in_other_warp = second_rows >= kStripRows && second_rows < kSlabRows;
    return in_other_warp ? strips * kStripRows * columns * 4 : 0;
  }
  constexpr int WideBlockBytes() const {
    return block_rows > kStripRows ? strips * columns * 4 : 0;
  }
  constexpr int SumsBytes() const {
    return ExchangeBytes() + WideBlockBytes() + ReductionSums() * 4;
  }

  // With swapped operands, all warps need the sums of the same rows of D. If those are many, the
  // warps of a warpgroup each add up some.
  constexpr bool SharesRowSums() const { return row_sums > 0 && swapped && columns > kWarpThreads; }
  constexpr int RowSumsOfWarp() const {
    return !swapped ? strips * rows : SharesRowSums() ? columns / kWarpgroupWarps : columns;
  }
  // How a warp shares out a row sum: the lanes that take each row of D, the rows that each lane
  // takes, and the runs of each that it has in flight. Many accumulators leave room for few runs.
  constexpr int LanesOfRowSum() const {
    if (!swapped) return is_crowded ? 2 : 4;
    return RowSumsOfWarp() <= 8 ? 4 : RowSumsOfWarp() <= 16 ? 2 : 1;
  }
  constexpr int RowSumsOfLane() const {
    return DivideUp(RowSumsOfWarp() * LanesOfRowSum(), kWarpThreads);
  }
  constexpr int RunsOfRowSum() const {
    const int runs = is_crowded ? 1 : strips * columns > 64 ? 4 : 8;
    return Max(runs / RowSumsOfLane() / Max(row_sums, 1), 1);
  }

  // Shared memory, in order: the rings of stores and of loads, vectors, sums, the loads' barriers.
  constexpr int LoadsOffset() const {
    return RoundUp(warps * stores.WarpBytes(), Max(loads.tile_bytes, 1));
  }
  constexpr int VectorsOffset() const { return LoadsOffset() + warps * loads.WarpBytes(); }
  constexpr int SumsOffset() const { return VectorsOffset() + warps * VectorBytes(); }
  constexpr int BarriersOffset() const { return SumsOffset() + warps * SumsBytes(); }
  constexpr int Bytes() const { return BarriersOffset() + warps * loads.buffers * 8; }
};

}  // namespace hone::layout
