// The epilogue language's functions of one value, from their definitions, with the errors that
// docs/epilogues.md allows a kernel.
#pragma once

#include "kernels/epilogue/node.cuh"
#include "kernels/reference/interval.cuh"

namespace hone::reference {

using epilogue::Op;

inline double Logistic(double x) { return 1 / (1 + exp(-x)); }

HONE_SHARED_BODY double ValueOf(Op op, double x) {
  constexpr double kPi = 3.141592653589793;
  const auto inner = [x] { return sqrt(2 / kPi) * (x + 0.044715 * x * x * x); };
  const auto normal_cdf = [x] { return erfc(-x / sqrt(2.0)) / 2; };
  const auto slope = [](double at) { return Logistic(at) * Logistic(-at); };
  switch (op) {
    case Op::kExp:
      return exp(x);
    case Op::kLog:
      return log(x);
    case Op::kSqrt:
      return sqrt(x);
    case Op::kRsqrt:
      return 1 / sqrt(x);
    case Op::kTanh:
      return tanh(x);
    case Op::kSigmoid:
      return Logistic(x);
    case Op::kErf:
      return erf(x);
    case Op::kSilu:
      return x * Logistic(x);
    case Op::kGelu:
      return x * normal_cdf();
    case Op::kGeluTanh:
      return x * (1 + tanh(inner())) / 2;
    case Op::kDTanh:
      return 4 * slope(2 * x);
    case Op::kDSigmoid:
      return slope(x);
    case Op::kDSilu:
      return Logistic(x) + x * slope(x);
    case Op::kDGelu:
      return normal_cdf() + x * exp(-x * x / 2) / sqrt(2 * kPi);
    case Op::kDGeluTanh:
      return Logistic(2 * inner()) +
             2 * x * slope(2 * inner()) * sqrt(2 / kPi) * (1 + 3 * 0.044715 * x * x);
    default:
      return fabs(x);
  }
}

// A function turns only here, and at minus this.
inline double TurningPoint(Op op) {
  switch (op) {
    case Op::kSilu:
      return 1.278464542761074;
    case Op::kGelu:
      return 0.7517915246935645;
    case Op::kGeluTanh:
      return 0.7524614220710162;
    case Op::kDSilu:
      return 2.399357280515467;
    case Op::kDGelu:
      return sqrt(2.0);
    case Op::kDGeluTanh:
      return 1.418504008790828;
    default:
      return 0;
  }
}

inline Interval RangeOf(Op op, Interval x) {
  Interval range = Hull(Point(ValueOf(op, x.low)), Point(ValueOf(op, x.high)));
  for (int sign = -1; sign <= 1; sign += 2) {
    const double turn = sign * TurningPoint(op);
    if (x.Holds(turn)) range = Hull(range, Point(ValueOf(op, turn)));
  }
  range.nan |= x.nan;
  return range;
}

inline Interval Function(Op op, Interval x, const Arithmetic& arithmetic, bool coarse) {
  constexpr double kCoarseError = 0x1p-11;
  constexpr double kLargestGated = 1e12;  // Beyond this, an activation's x^3 may overflow.
  if (!x.has_numbers()) return x;
  const Interval range = RangeOf(op, x);
  const double u = arithmetic.roundoff;
  const double exponent = fmin(x.size(), 1000);  // Rounding x costs exp(x) this many roundoffs.
  switch (op) {
    case Op::kAbs:
      return range;
    case Op::kLog:
      return arithmetic.Widen(range, 8 * u, 8 * u);
    case Op::kSqrt:
      return arithmetic.Widen(range, 4 * u);
    case Op::kRsqrt:
      return x.Holds(0) ? Anything() : arithmetic.Widen(range, 4 * u);
    case Op::kTanh:
      return arithmetic.Widen(range, coarse ? 1.01 * kCoarseError : 32 * u);
    case Op::kErf:
      return arithmetic.Widen(range, 32 * u);
    case Op::kExp:
    case Op::kSigmoid:
    case Op::kDSigmoid:
      return arithmetic.Widen(range, (2 * exponent + 16) * u);
    case Op::kDTanh:
      return arithmetic.Widen(range, (4 * exponent + 16) * u, 4 * arithmetic.least);
    default:
      break;
  }
  if (x.size() > kLargestGated) return Anything();
  if (op >= Op::kDSilu) return arithmetic.Widen(range, 0, 32 * u);
  return arithmetic.Widen(range, 0, x.size() * (coarse && op != Op::kSilu ? kCoarseError : 16 * u));
}

}  // namespace hone::reference
