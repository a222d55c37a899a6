// The words in which an epilogue describes its tensors, for host and device code.
#pragma once

#include "kernels/problem/dtype_enum.cuh"

namespace hone::epilogue {

// The arithmetic, and how closely its functions approximate. docs/epilogues.md has the bounds.
enum class Precision : unsigned char {
  kCoarse,  // f32, where operands and full-size outputs have 16 bits or fewer.
  kSingle,
  kDouble,
};

// Which two columns of the product make one column of D.
enum class Pairing : unsigned char { kNone, kHalves, kAlternate };

// One of the two columns of a pair. Only tensors as wide as the product have parts.
enum class Part : unsigned char { kWhole, kFirst, kSecond };

enum class Shape : unsigned char {
  kScalar,     // []
  kPerRow,     // [m]
  kPerColumn,  // [n]
  kMatrix,     // [m,n]
  kBlocks,     // [m,n/128]
};

enum class Reducer : unsigned char { kNone, kSum, kMax, kMin, kProd };

// The indices through which a row of a grouped product reaches a tensor's.
enum class RowMap : unsigned char { kNone, kOfA, kOfD };

// One value that an epilogue takes from a tensor, or gives to it, at each element of D.
struct Port {
  int tensor = 0;  // 0 is D. It is operand kOperandD + tensor of a plan.
  DType type = DType::kF32;
  Shape shape = Shape::kMatrix;
  bool column_major = false;  // Of a matrix, or of blocks.
  bool per_batch = true;      // Else a call passes it with a batch stride of 0.
  Part part = Part::kWhole;
  Reducer reducer = Reducer::kNone;
  int block_columns = 1;  // A power of two.
  int phase = 0;          // The phase that gives an output or a reduction's terms.
  RowMap row_map = RowMap::kNone;
  // Only inputs have these three. Each is zero unless the indices have it.
  int partner = 0;      // [n^64]
  int period = 0;       // [n%128]
  int block_depth = 0;  // [m,k/16]. The value for a row is the sum of its elements.

  constexpr bool IsRowSum() const { return block_depth > 0; }
  constexpr bool HasRows() const { return shape != Shape::kScalar && shape != Shape::kPerColumn; }
  constexpr bool HasColumns() const { return shape != Shape::kScalar && shape != Shape::kPerRow; }

  // Elements from the start of a batch to the one at this row and column. Vectors are packed. For
  // a row sum it is the row's first term.
  constexpr long long Offset(long long row, long long column, long long leading) const {
    column ^= partner;
    if (period > 0) column = static_cast<unsigned>(column) % period;
    if (!HasRows()) return HasColumns() ? column : 0;
    if (!HasColumns()) return IsRowSum() ? row * leading : row;
    column /= block_columns;
    return column_major ? column * leading + row : row * leading + column;
  }

  constexpr bool operator==(const Port&) const = default;
};

// What a port varies along, in a kernel whose rows run along M, or along N if `swapped`.
enum class Axis : unsigned char { kNeither, kRows, kColumns, kBoth };

constexpr Axis AxisOf(Port port, bool swapped) {
  if (port.HasRows() == port.HasColumns()) return port.HasRows() ? Axis::kBoth : Axis::kNeither;
  return port.HasRows() != swapped ? Axis::kRows : Axis::kColumns;
}

// What Arguments::acc[index] holds.
constexpr Part PartOf(Pairing pairing, int index) {
  return pairing == Pairing::kNone ? Part::kWhole : index == 0 ? Part::kFirst : Part::kSecond;
}

// The column that `part` reads for `column` of a D that has `columns` of them.
template <typename Index>
constexpr Index SourceColumn(Pairing pairing, Part part, Index column, Index columns) {
  if (part == Part::kWhole) return column;
  const Index second = part == Part::kSecond ? 1 : 0;
  return pairing == Pairing::kHalves ? column + second * columns : 2 * column + second;
}

}  // namespace hone::epilogue
