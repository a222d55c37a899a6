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

// `place.column` counts values, where `lines` counts elements.
inline double ValueAt(const View& lines, Place place) {
  if (ValuesInElement(lines.type) == 1) return lines.Load(place);
  const double pair = lines.Load({place.batch, place.row, place.column / 2});
  const int half = static_cast<int>(pair + 256) / (place.column % 2 == 0 ? 1 : 16) % 16;
  if (IsFp4(lines.type)) return encoding::Decode(encoding::FormatOf(lines.type), half);
  return lines.type == Type::kU4 || half < 8 ? half : half - 16;
}

// One number for each block of a factor: `view`'s rows follow its lines, and its columns K.
struct Blocks {
  View view;  // With no address if there are none.
  Index lines;
  Index depth;
  bool tiled;  // A row of `view` is then 128 lines, in tiles of four blocks.

  double Load(Place place, double otherwise) const {
    if (view.address == 0) return otherwise;
    const Index line = place.row / lines;
    const Index block = place.column / depth;
    if (!tiled) return ValueAt(view.Transposed(), {place.batch, block, line});
    return view.Load({place.batch, line / 128,
                      block / 4 * 512 + line % 32 * 16 + line / 32 % 4 * 4 + block % 4});
  }
};

// The part of a grouped product that one matrix of B makes.
struct Group {
  Index number;
  Index rows;
  Bits a_rows;  // An s32 for each of its rows. Null if the product has no groups.
  Bits d_rows;
};

struct Product {
  View a;
  View b;
  double tolerance;  // An accumulator may be off by this times the sum of |a * b|.
  Bounds d;          // Of D, or of the accumulators that an epilogue starts from.
  Blocks a_scales = {};
  Blocks b_scales = {};
  Blocks b_zeros = {};
  Blocks a_divisors = {};  // If A is quantised, each value is divided by one and rounded to e4m3.
  Index b_run = 0;         // If B is interleaved, the values of K that are so together.
  Group group = {};

  Index rows() const { return group.a_rows == 0 ? a.rows : group.rows; }
  Index depth() const { return a.columns * ValuesInElement(a.type); }
  Index tile_rows() const { return (rows() + kTile - 1) / kTile; }
  Index tile_columns() const { return (b.columns + kTile - 1) / kTile; }
  Index tiles() const { return a.batches * tile_rows() * tile_columns(); }

  Place CornerOf(Index tile) const {
    return {tile / tile_rows() / tile_columns(), tile % tile_rows() * kTile,
            tile / tile_rows() % tile_columns() * kTile};
  }
};

// Of A, or of B's transpose, with its scale and zero point.
HONE_SHARED_BODY double ScaledValue(const Product& product, bool of_a, Place place) {
  if (of_a) {
    place.row = RowThrough(product.group.a_rows, place.row);
    if (place.row >= product.a.rows) return 0;
    double value = ValueAt(product.a, place);
    if (product.a_divisors.view.address != 0)
      value = RoundTo(Type::kE4M3, static_cast<float>(value / product.a_divisors.Load(place, 1)));
    return value * product.a_scales.Load(place, 1);
  }
  place.batch += product.group.number;
  const Index run = product.b_run;
  const Index in_run = run == 0 ? 0 : place.column % run;
  const Index stored = place.column - in_run + in_run % 8 * (run / 8) + in_run / 8;
  const double value = ValueAt(product.b.Transposed(), {place.batch, place.row, stored});
  const double zero = product.b_zeros.Load(place, product.b.type == Type::kU4 ? 8 : 0);
  return (value - zero) * product.b_scales.Load(place, 1);
}

// A chunk of A's rows or of B's columns. The padding spreads a column over the banks.
template <typename Real>
struct alignas(16) Panel {
  Real at[kChunk][kTile + 4];
};

// Loads element `i` of a panel of A or of B's transpose, counting in the order of memory.
template <bool of_a, typename Real>
inline void LoadPanelElement(const Product& product, Place corner, int i, Panel<Real>& panel) {
  const View view = of_a ? product.a : product.b.Transposed();
  const int row = view.column_major ? i % kTile : i / kChunk;
  const int k = view.column_major ? i / kTile : i % kChunk;
  const Place place{corner.batch, corner.row + row, corner.column + k};
  if (place.row >= (of_a ? product.rows() : view.rows) || place.column >= product.depth()) {
    panel.at[k][row] = 0;
  } else if (SizeBytes(view.type) == 1 || product.group.a_rows != 0 ||
             product.a_divisors.view.address != 0) {
    panel.at[k][row] = static_cast<Real>(ScaledValue(product, of_a, place));
  } else {
    panel.at[k][row] =
        Decode<Real>(view.type, LoadBits(view.type, view.address, view.Offset(place)));
  }
}

HONE_SHARED_BODY void Finish(const Product& product, Place place, double sum, double magnitude) {
  if (place.row >= product.rows() || place.column >= product.b.columns) return;
  place.row = RowThrough(product.group.d_rows, place.row);
  if (place.row >= product.d.low.rows) return;
  const double error = product.tolerance * magnitude;
  product.d.low.Store(place, sum - error);
  product.d.high.Store(place, sum + error);
}

}  // namespace hone::reference
