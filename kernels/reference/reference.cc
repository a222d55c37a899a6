#include "kernels/reference/reference.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

// The largest relative error of rounding to nearest.
double UnitRoundoff(DType type) {
  return (reference::Decode(type, reference::Encode(type, 1) + 1) - 1) / 2;
}

}  // namespace

reference::View ViewOf(const Matrix& matrix, int64_t batch, Address address) {
  return {address,     matrix.type,    matrix.column_major, batch,
          matrix.rows, matrix.columns, matrix.leading};
}

Matrix PackedAs(DType type, Matrix matrix) {
  matrix.type = type;
  matrix.leading = std::max<int64_t>(matrix.inner(), 1);
  return matrix;
}

double Tolerance(const Problem& problem) {
  const double root_k = std::sqrt(static_cast<double>(problem.k()));
  const double summing = (4 * root_k + 8) * UnitRoundoff(AccumulatorType(problem.a.type));
  if (problem.numerics != Numerics::kFast || !problem.is_plain()) return summing;
  // The parts of a split K may also be rounded to D's type on their way.
  return summing + 64 / std::max(root_k, 32.0) * UnitRoundoff(problem.d.type);
}

}  // namespace hone
