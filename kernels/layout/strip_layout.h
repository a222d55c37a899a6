// How a block's warps take their accumulators through an epilogue, and the shared memory for that.
#pragma once

#include "kernels/epilogue/port.cuh"
#include "kernels/layout/staging_tile.h"
#include "support/arithmetic.h"

namespace hone::layout {

inline constexpr int kMbarrierBytes = 8;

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

// Columns are those of the outputs: half the product's, if the epilogue pairs them.
struct StripLayout {
  int warps = 0;
  int strips = 0;  // Of each warp.
  int columns = 0;
  int store_tile = kGroupColumns;    // The columns of a chunk, which is stored at once.
  int span_columns = kGroupColumns;  // The fewest that hold whole chunks and whole blocks.
  bool swapped = false;
  StagingRing stores;
  StagingRing loads;
  unsigned paired = 0;  // By tensor: direct stores write two columns at once.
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
    return stores.Tensors() + loads.Tensors() + column_vectors + ReductionSums() > 1;
  }
  constexpr int ChunksInStrip() const { return columns / store_tile; }
  constexpr int VectorBytes() const { return column_vectors * columns * 4; }
  constexpr int ReductionSums() const { return column_reductions * columns + scalar_reductions; }

  // Shared memory, in order: the rings of stores and of loads, vectors, sums, the loads' barriers.
  constexpr int LoadsOffset() const {
    return RoundUp(warps * stores.WarpBytes(), Max(loads.tile_bytes, 1));
  }
  constexpr int VectorsOffset() const { return LoadsOffset() + warps * loads.WarpBytes(); }
  constexpr int SumsOffset() const { return VectorsOffset() + warps * VectorBytes(); }
  constexpr int BarriersOffset() const { return SumsOffset() + warps * ReductionSums() * 4; }
  constexpr int Bytes() const { return BarriersOffset() + warps * loads.buffers * 8; }
};

}  // namespace hone::layout
