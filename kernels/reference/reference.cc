#include "kernels/reference/reference.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

// The largest relative error of rounding to nearest.
double UnitRoundoff(DType type) {
  return (reference::Decode(type, reference::Encode(type, 1) + 1) - 1) / 2;
}

// That of sums which are kept in fewer bits than f32 has, for a while or throughout.
double NarrowSumsError(const Problem& problem) {
  constexpr double kLastBitOfFp8Sums = 0x1p-13;
  const bool fast = problem.numerics == Numerics::kFast;
  if (fast && problem.a.type == DType::kF16 && problem.b.type == DType::kF16)
    return 16 * UnitRoundoff(DType::kF16);
  if (!IsFp8(problem.a.type)) return 0;
  const double promotions = std::max(static_cast<double>(problem.k()) / kScaleBlock, 1.0);
  return kLastBitOfFp8Sums * (fast ? 32 : 8 / std::sqrt(promotions));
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
  if (problem.sums_integers()) return 0;
  const double root_k = std::sqrt(static_cast<double>(problem.k()));
  const double summing =
      (4 * root_k + 8) * UnitRoundoff(AccumulatorType(problem.a.type)) + NarrowSumsError(problem);
  if (problem.numerics != Numerics::kFast || !problem.is_plain()) return summing;
  // The parts of a split K may also be rounded to D's type on their way.
  return summing + 64 / std::max(root_k, 32.0) * UnitRoundoff(problem.d.type);
}

}  // namespace hone
