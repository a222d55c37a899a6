// One walk over an operand and the memory around it, to write it or to check it.
#pragma once

#include "kernels/reference/test_data.cuh"
#include "kernels/reference/view.cuh"

namespace hone::reference {

struct Sweep {
  enum class Action : int {
    kWriteInput,
    kCheckInput,
    kCheckOutput,
    kFindScales,
    kGatherRows,
    kSumPairs,
    kCompare
  };

  Action action;
  View view;
  Index first;  // It and `end` are offsets from the first element, and take in the guard zones.
  Index end;
  unsigned poison;  // The 16-bit pattern of all memory that is not an element.

  // For an input.
  Data data;
  Role role;
  int seed;
  int halvings;  // Of each value.
  Index lines;   // For tiled scales, these two count those that are not padding.
  Index blocks;  // Of a line.

  Bounds bounds;    // For an output. Indices are a copy of `low`.
  Bits row_groups;  // For an output whose rows are D's, as IsWritten() takes it.

  // For kFindScales, whose `view` has a row for each of A's, and a column for each `depth` of K.
  View a;
  Index depth;

  // For kGatherRows: the row of `a` for each of `view`'s. One that is outside it gives poison.
  Bits sources;

  // For kSumPairs, which works out the `bounds` of a layer's D. `a` is then the router's weights,
  // and `row_groups` has each pair's expert.
  Bounds results;

  // For kCompare, where `a` is what `view` and its guard zones should hold. An element may be off
  // by less than `absolute`, plus `relative` times its size there.
  double absolute;
  double relative;
};

// The offsets at which a check failed.
struct Faults {
  Bits count;
  Index first;
};

inline constexpr Faults kNoFaults = {0, 0x7fff'ffff'ffff'ffff};

// A row of the view is 128 lines, in tiles of four blocks.
inline bool IsPaddingOfScales(const Sweep& sweep, Index offset) {
  const Place place = sweep.view.PlaceOf(offset);
  const Index byte = place.column % 512;
  return place.row * 128 + byte / 16 + byte % 16 / 4 * 32 >= sweep.lines ||
         place.column / 512 * 4 + byte % 4 >= sweep.blocks;
}

// What an input's memory holds at an offset.
inline Bits InputBits(const Sweep& sweep, Index offset) {
  const View& view = sweep.view;
  if (!view.Holds(offset)) return Repeated(view.type, sweep.poison);
  if (sweep.role == Role::kIndices) return LoadBits(view.type, sweep.bounds.low.address, offset);
  if (sweep.blocks > 0 && IsPaddingOfScales(sweep, offset))
    return view.type == Type::kE8M0 ? 0xff : 0x7f;  // NaN.
  const Bits bits = TestBits(sweep.data, sweep.seed, sweep.role, view, offset);
  if (sweep.halvings == 0) return bits;
  return Encode(view.type,
                Decode(view.type, bits) / static_cast<double>(Bits{1} << sweep.halvings));
}

inline bool OutputIsRight(const Sweep& sweep, Index offset) {
  const View& view = sweep.view;
  const Bits bits = LoadBits(view.type, view.address, offset);
  if (!view.Holds(offset)) return bits == Repeated(view.type, sweep.poison);
  const Place place = view.PlaceOf(offset);
  if (!IsWritten(sweep.row_groups, place.row)) return bits == Repeated(view.type, sweep.poison);
  const Interval allowed = sweep.bounds.Load(place);
  const double value = Decode(view.type, bits);
  return isnan(value) ? allowed.nan : allowed.Holds(value);
}

inline bool IsClose(const Sweep& sweep, Index offset) {
  const View& view = sweep.view;
  const Bits bits = LoadBits(view.type, view.address, offset);
  const Bits wanted = LoadBits(view.type, sweep.a.address, offset);
  if (bits == wanted) return true;
  const double expected = Decode(view.type, wanted);
  return view.Holds(offset) && fabs(Decode(view.type, bits) - expected) <
                                   sweep.absolute + sweep.relative * fabs(expected);
}

// What brings the greatest magnitude of a block of A to the greatest e4m3.
inline double ScaleOfBlock(const Sweep& sweep, Place place) {
  double greatest = 1e-10F;
  const Index first = place.column * sweep.depth;
  for (Index k = first; k < first + sweep.depth && k < sweep.a.columns; ++k)
    greatest = fmax(greatest, fabs(sweep.a.Load({place.batch, place.row, k})));
  return greatest / 448;
}

inline Bits GatheredBits(const Sweep& sweep, Place place) {
  const View& from = sweep.a;
  place.row = RowThrough(sweep.sources, place.row);
  if (place.row >= from.rows) return Repeated(from.type, sweep.poison);
  return LoadBits(from.type, from.address, from.Offset(place));
}

HONE_SHARED_BODY void BoundSumOfPairs(const Sweep& sweep, Place place) {
  const Index topk = sweep.a.columns;
  Interval sum = Point(0);
  double magnitude = 0;
  for (Index slot = 0; slot < topk; ++slot) {
    const Index pair = place.row * topk + slot;
    if (!IsWritten(sweep.row_groups, pair)) continue;
    const Interval term = Times(sweep.results.Load({0, pair, place.column}),
                                Point(sweep.a.Load({0, place.row, slot})));
    sum = Sum(sum, term);
    magnitude += term.size();
  }
  const Arithmetic arithmetic = Arithmetic::Of(Type::kF32);
  const double error = static_cast<double>(topk + 1) * arithmetic.roundoff * magnitude;
  sweep.bounds.Store(place, arithmetic.Widen(sum, 0, error));
}

// Visits the offsets `first`, `first + step` and so on, below `end`, for any action but kCompare.
inline Faults Walk(const Sweep& sweep, Index first, Index end, Index step) {
  const View& view = sweep.view;
  Faults faults = kNoFaults;
  for (Index offset = first; offset < end; offset += step) {
    bool right = true;
    if (sweep.action == Sweep::Action::kWriteInput) {
      StoreBits(view.type, view.address, offset, InputBits(sweep, offset));
    } else if (sweep.action == Sweep::Action::kFindScales) {
      view.Store(view.PlaceOf(offset), ScaleOfBlock(sweep, view.PlaceOf(offset)));
    } else if (sweep.action == Sweep::Action::kGatherRows) {
      StoreBits(view.type, view.address, offset, GatheredBits(sweep, view.PlaceOf(offset)));
    } else if (sweep.action == Sweep::Action::kSumPairs) {
      BoundSumOfPairs(sweep, view.PlaceOf(offset));
    } else if (sweep.action == Sweep::Action::kCheckInput) {
      right = LoadBits(view.type, view.address, offset) == InputBits(sweep, offset);
    } else {
      right = OutputIsRight(sweep, offset);
    }
    if (!right && faults.count++ == 0) faults.first = offset;
  }
  return faults;
}

// The same for that one. Apart, it takes a fraction of the time to compile.
inline Faults Compare(const Sweep& sweep, Index first, Index end, Index step) {
  Faults faults = kNoFaults;
  for (Index offset = first; offset < end; offset += step) {
    if (!IsClose(sweep, offset) && faults.count++ == 0) faults.first = offset;
  }
  return faults;
}

}  // namespace hone::reference
