// Arithmetic on the sets of values that a correct kernel could hold.
#pragma once

#include "kernels/problem/encoding.cuh"

namespace hone::reference {

// The numbers from `low` to `high`, and NaN if `nan`. With `low` above `high`, NaN alone.
struct Interval {
  double low;
  double high;
  bool nan = false;

  bool has_numbers() const { return low <= high; }
  bool Holds(double value) const { return low <= value && value <= high; }
  double size() const { return fmax(fabs(low), fabs(high)); }
  bool is_whole() const { return low == high && low == rint(low); }
};

inline Interval Point(double value) {
  return isnan(value) ? Interval{kInfinity, -kInfinity, true} : Interval{value, value};
}

inline Interval Anything() { return {-kInfinity, kInfinity, true}; }

inline Interval Hull(Interval a, Interval b) {
  return {fmin(a.low, b.low), fmax(a.high, b.high), a.nan || b.nan};
}

// What a test gives, as 1 or 0.
inline Interval Truth(bool may_hold, bool may_fail) {
  return {may_fail ? 0.0 : 1.0, may_hold ? 1.0 : 0.0};
}

// The floats that a kernel computes in.
struct Arithmetic {
  double roundoff;  // The largest relative error of one operation, the reference's own included.
  double least;     // Results below this may be flushed to zero.
  double largest;

  static Arithmetic Of(DType real) {
    if (real == DType::kF64) return {0x1p-51, 0x1p-1020, 0x1.fffffffffffffp1023};
    return {0x1.001p-24, 0x1p-124, 0x1.fffffep127};
  }

  // A fused multiply-add need not overflow where its product would, so finite ends stay finite.
  HONE_SHARED_BODY Interval Widen(Interval x, double relative, double absolute = 0) const {
    if (!x.has_numbers()) return x;
    const auto up = [&](double end) {
      const double moved = isinf(end) ? end : end + relative * fabs(end) + absolute + least;
      return moved > largest ? kInfinity : fmax(moved, isinf(end) ? end : -largest);
    };
    return {-up(-x.low), up(x.high), x.nan};
  }

  // For a sum, difference or product. Small whole numbers stay exact, so that thresholds are sharp.
  Interval Rounded(Interval result, Interval a, Interval b) const {
    const bool exact = a.is_whole() && b.is_whole() && result.size() * roundoff < 0.5;
    return exact ? result : Widen(result, roundoff);
  }
};

// For an operation whose extremes lie at the ends of its inputs.
template <typename Operation>
inline Interval AtCorners(Interval a, Interval b, Operation operation) {
  if (!a.has_numbers() || !b.has_numbers()) return Point(kNotANumber);
  Interval result = Hull(Hull(Point(operation(a.low, b.low)), Point(operation(a.low, b.high))),
                         Hull(Point(operation(a.high, b.low)), Point(operation(a.high, b.high))));
  if (result.nan && (a.low < a.high || b.low < b.high)) return Anything();
  result.nan |= a.nan || b.nan;
  return result;
}

inline Interval Sum(Interval a, Interval b) {
  return AtCorners(a, b, [](double x, double y) { return x + y; });
}

inline Interval Negated(Interval a) { return {-a.high, -a.low, a.nan}; }

HONE_SHARED_BODY Interval Times(Interval a, Interval b) {
  Interval result = AtCorners(a, b, [](double x, double y) { return x * y; });
  result.nan |= (a.Holds(0) && isinf(b.size())) || (b.Holds(0) && isinf(a.size()));
  return result;
}

inline Interval Over(Interval a, Interval b) {
  if (a.has_numbers() && b.Holds(0)) return Anything();
  return AtCorners(a, b, [](double x, double y) { return x / y; });
}

HONE_SHARED_BODY Interval Larger(Interval a, Interval b) {
  return AtCorners(a, b, [](double x, double y) { return fmax(x, y); });
}

inline Interval Smaller(Interval a, Interval b) { return Negated(Larger(Negated(a), Negated(b))); }

// Whether a < b, or a <= b.
inline Interval Below(Interval a, Interval b, bool or_equal) {
  const auto below = [or_equal](double x, double y) { return or_equal ? x <= y : x < y; };
  return Truth(a.has_numbers() && b.has_numbers() && below(a.low, b.high),
               a.nan || b.nan || !below(a.high, b.low));
}

inline Interval Same(Interval a, Interval b) { return Times(Below(a, b, true), Below(b, a, true)); }

// What `x` is once it has been stored as `type`.
HONE_SHARED_BODY Interval StoredAs(DType type, Interval x) {
  if (x.has_numbers()) x = {RoundTo(type, x.low), RoundTo(type, x.high), x.nan};
  if (!x.nan || (type != DType::kS8 && type != DType::kS32)) return x;
  return Hull({x.low, x.high}, Point(0));
}

}  // namespace hone::reference
