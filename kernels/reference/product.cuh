// The reference product: what the host's loops and the GPU's kernel have in common.
//
// Both take square tiles of D, and K in short chunks. A chunk is summed in `Real`, which is the
// problem's accumulator type, and the chunks are summed in f64. That is nearly as exact as f64
// throughout, and quick on GPUs that have few f64 units.
#pragma once

#include "kernels/reference/view.cuh"

namespace hone::reference {

inline constexpr int kTile = 64;
inline constexpr int kChunk = 32;

struct Product {
  View a;
  View b;
  double tolerance;  // An accumulator may be off by this times the sum of |a * b|.
  Bounds d;          // Of D, or of the accumulators that an epilogue starts from.

  Index tile_rows() const { return (a.rows + kTile - 1) / kTile; }
  Index tile_columns() const { return (b.columns + kTile - 1) / kTile; }
  Index tiles() const { return a.batches * tile_rows() * tile_columns(); }

  Place CornerOf(Index tile) const {
    return {tile / tile_rows() / tile_columns(), tile % tile_rows() * kTile,
            tile / tile_rows() % tile_columns() * kTile};
  }
};

// A chunk of A's rows or of B's columns. The padding spreads a column over the banks.
template <typename Real>
struct alignas(16) Panel {
  Real at[kChunk][kTile + 4];
};

// Loads element `i` of a panel, counting in the order of memory. K runs along `view`'s columns.
template <typename Real>
inline void LoadPanelElement(const View& view, Place corner, int i, Panel<Real>& panel) {
  const int row = view.column_major ? i % kTile : i / kChunk;
  const int k = view.column_major ? i / kTile : i % kChunk;
  const Place place{corner.batch, corner.row + row, corner.column + k};
  const bool inside = place.row < view.rows && place.column < view.columns;
  panel.at[k][row] =
      inside ? Decode<Real>(view.type, LoadBits(view.type, view.address, view.Offset(place))) : 0;
}

HONE_SHARED_BODY void Finish(const Product& product, Place place, double sum, double magnitude) {
  if (place.row >= product.a.rows || place.column >= product.b.columns) return;
  const double error = product.tolerance * magnitude;
  product.d.low.Store(place, sum - error);
  product.d.high.Store(place, sum + error);
}

}  // namespace hone::reference
