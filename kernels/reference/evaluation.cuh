// Walks an epilogue's graph on intervals, to find what one of its outputs may be.
#pragma once

#include "kernels/reference/functions.cuh"
#include "kernels/reference/view.cuh"

namespace hone::reference {

using epilogue::Node;
using epilogue::Reducer;
using epilogue::Shape;

// Graphs up to this size get a kernel of their own, since every thread has room for every node.
inline constexpr int kFewNodes = 32;

// The terms of a reduction that one thread takes.
inline constexpr Index kPieceTerms = 512;

// Part of a reduction.
struct Piece {
  Interval value;
  double magnitude;  // The sum of the terms' sizes.
};

// It is too large for a kernel's parameter, so it lies in the device's memory.
struct Evaluation {
  Node nodes[epilogue::kMaxNodes];  // Those that the output needs. The last is its value or term.
  int node_count;
  epilogue::Precision precision;
  epilogue::Pairing pairing;
  double alpha;
  double beta;
  Bounds acc;
  // An input has only `low`. An output has its bounds, once they have been worked out.
  Bounds tensors[epilogue::kMaxTensors];
  int block_columns[epilogue::kMaxTensors];
  // With groups, an s32 for each row of D: its group (see IsWritten), and its row of A. Else null.
  Bits row_groups;
  Bits row_sources;
  int tensor_along_a;  // The one whose rows are A's, if any is. Else zero.
  epilogue::Port output;
  Bits pieces_address;  // Room for elements() * pieces() of Piece, if there is more than one each.

  const View& target() const { return tensors[output.tensor].low; }
  Index elements() const { return target().batches * target().rows * target().columns; }

  // The part of D that makes one element of the output.
  Index term_rows() const { return output.HasRows() ? 1 : tensors[0].low.rows; }
  Index term_columns() const {
    return output.HasColumns() ? output.block_columns : tensors[0].low.columns;
  }
  Index terms() const { return term_rows() * term_columns(); }
  Index pieces() const { return terms() <= kPieceTerms ? 1 : (terms() - 1) / kPieceTerms + 1; }

  Place PlaceOf(Index element) const {
    const View& view = target();
    return {element / view.columns / view.rows, element / view.columns % view.rows,
            element % view.columns};
  }

  bool HasValue(Index element) const {
    return !output.HasRows() || IsWritten(row_groups, PlaceOf(element).row);
  }

  Index BatchOf(Place in_d) const {
    return row_groups == 0 ? in_d.batch : RowThrough(row_groups, in_d.row);
  }

  Arithmetic arithmetic() const {
    return Arithmetic::Of(precision == epilogue::Precision::kDouble ? Type::kF64 : Type::kF32);
  }
};

HONE_SHARED_BODY Interval Leaf(const Evaluation& evaluation, const Node& node, Place place) {
  if (node.op == Op::kConstant) return Point(node.constant);
  if (node.op == Op::kAlpha) return Point(evaluation.alpha);
  if (node.op == Op::kBeta) return Point(evaluation.beta);
  if (node.op == Op::kColumn)
    return Point(static_cast<double>(node.period == 0 ? place.column : place.column % node.period));
  place.column ^= node.partner;
  if (node.part != epilogue::Part::kWhole) {
    const Index second = node.part == epilogue::Part::kSecond ? 1 : 0;
    place.column = evaluation.pairing == epilogue::Pairing::kHalves
                       ? place.column + second * evaluation.tensors[0].low.columns
                       : 2 * place.column + second;
  }
  if (node.op == Op::kAcc) return evaluation.acc.Load(place);
  const Bounds& tensor = evaluation.tensors[node.tensor];
  if (node.op == Op::kBlock) {
    return tensor.Load(
        {place.batch, place.row, place.column / evaluation.block_columns[node.tensor]});
  }
  const View& view = tensor.low;
  place.batch = evaluation.BatchOf(place);
  if (node.tensor == evaluation.tensor_along_a) {
    place.row = RowThrough(evaluation.row_sources, place.row);
    if (place.row >= view.rows) return Point(0);
  }
  // A tensor that is narrower than D repeats along it.
  if (place.column >= view.columns) place.column %= view.columns;
  return Point(view.Load(
      {view.batches == 1 ? 0 : place.batch, view.rows == 1 ? 0 : place.row, place.column}));
}

HONE_SHARED_BODY Interval Operation(const Evaluation& evaluation, const Node& node, Interval a,
                                    Interval b, Interval c) {
  const Arithmetic arithmetic = evaluation.arithmetic();
  switch (node.op) {
    case Op::kRound:
      return StoredAs(node.type, a);
    case Op::kNegate:
      return Negated(a);
    case Op::kRelu:
      return Larger(a, Point(0));
    case Op::kDRelu:
      return Below(Point(0), a, false);
    case Op::kAdd:
      return arithmetic.Rounded(Sum(a, b), a, b);
    case Op::kSubtract:
      return arithmetic.Rounded(Sum(a, Negated(b)), a, b);
    case Op::kMultiply:
      return arithmetic.Rounded(Times(a, b), a, b);
    case Op::kDivide:
      return arithmetic.Widen(Over(a, b), 4 * arithmetic.roundoff);
    case Op::kLess:
    case Op::kLessEqual:
      return Below(a, b, node.op == Op::kLessEqual);
    case Op::kGreater:
    case Op::kGreaterEqual:
      return Below(b, a, node.op == Op::kGreaterEqual);
    case Op::kEqual:
      return Same(a, b);
    case Op::kNotEqual:
      return Sum(Point(1), Negated(Same(a, b)));
    case Op::kMinimum:
      return Smaller(a, b);
    case Op::kMaximum:
      return Larger(a, b);
    case Op::kClamp:
      return Smaller(Larger(a, b), c);
    case Op::kWhere: {
      const Interval is_zero = Same(a, Point(0));
      return is_zero.low == 1 ? c : is_zero.high == 0 ? b : Hull(b, c);
    }
    default:
      return Function(node.op, a, arithmetic, evaluation.precision == epilogue::Precision::kCoarse);
  }
}

template <int max_nodes>
inline Interval ValueAt(const Evaluation& evaluation, Place place) {
  Interval values[max_nodes];
  for (int i = 0; i < evaluation.node_count; ++i) {
    const Node& node = evaluation.nodes[i];
    values[i] = epilogue::InputCount(node.op) == 0
                    ? Leaf(evaluation, node, place)
                    : Operation(evaluation, node, values[node.inputs[0]], values[node.inputs[1]],
                                values[node.inputs[2]]);
    // A stored value that is read again, an integer sum or an index is converted to the
    // arithmetic's type.
    if (node.op == Op::kRound || node.op == Op::kInput || node.op == Op::kBlock ||
        node.op == Op::kAcc || node.op == Op::kColumn) {
      if (evaluation.precision != epilogue::Precision::kDouble) {
        values[i] = StoredAs(Type::kF32, values[i]);
      }
    }
  }
  return values[evaluation.node_count - 1];
}

inline Piece NoTerms(Reducer reducer) {
  if (reducer == Reducer::kMax) return {Point(-kInfinity), 0};
  if (reducer == Reducer::kMin) return {Point(kInfinity), 0};
  return {Point(reducer == Reducer::kProd ? 1 : 0), 0};
}

// The magnitude of a product is that of its factors above 1, which some order multiplies first.
HONE_SHARED_BODY Piece Joined(Reducer reducer, const Piece& a, const Piece& b) {
  const double magnitude = a.magnitude + b.magnitude;
  if (reducer == Reducer::kMax) return {Larger(a.value, b.value), 0};
  if (reducer == Reducer::kMin) return {Smaller(a.value, b.value), 0};
  return {reducer == Reducer::kProd ? Times(a.value, b.value) : Sum(a.value, b.value), magnitude};
}

inline Piece Term(Reducer reducer, Interval value) {
  if (!value.has_numbers()) return {value, 0};
  return {value, reducer == Reducer::kProd ? log2(fmax(value.size(), 1.0)) : value.size()};
}

// Allows for any order of the terms.
HONE_SHARED_BODY void StoreResult(const Evaluation& evaluation, Index element, Piece all) {
  const Arithmetic arithmetic = evaluation.arithmetic();
  const auto terms = static_cast<double>(evaluation.terms());
  const Reducer reducer = evaluation.output.reducer;
  if (reducer == Reducer::kSum && terms > 0) {
    const double additions = fmin(terms, 256 + sqrt(terms));
    all.value =
        all.magnitude > arithmetic.largest / 2
            ? Anything()
            : arithmetic.Widen(all.value, 0, additions * arithmetic.roundoff * all.magnitude);
  } else if (reducer == Reducer::kProd && terms > 0) {
    all.value = exp2(all.magnitude) > arithmetic.largest / 2
                    ? Anything()
                    : arithmetic.Widen(all.value, 2 * terms * arithmetic.roundoff,
                                       exp2(all.magnitude) * arithmetic.least);
  }
  evaluation.tensors[evaluation.output.tensor].Store(evaluation.PlaceOf(element), all.value);
}

// For each `item` below elements() * pieces().
template <int max_nodes>
inline void EvaluatePiece(const Evaluation& evaluation, Index item) {
  const Index element = item % evaluation.elements();
  if (!evaluation.HasValue(element)) return;
  const Place place = evaluation.PlaceOf(element);
  const Reducer reducer = evaluation.output.reducer;
  if (reducer == Reducer::kNone) {
    return StoreResult(evaluation, element, {ValueAt<max_nodes>(evaluation, place), 0});
  }
  const Index columns = evaluation.term_columns();
  Piece piece = NoTerms(reducer);
  for (Index i = item / evaluation.elements(); i < evaluation.terms(); i += evaluation.pieces()) {
    const Place at = {evaluation.row_groups == 0 ? place.batch : 0, place.row + i / columns,
                      place.column * columns + i % columns};
    if (at.column >= evaluation.tensors[0].low.columns) break;
    if (!evaluation.output.HasRows() && evaluation.BatchOf(at) != place.batch) continue;
    piece = Joined(reducer, piece, Term(reducer, ValueAt<max_nodes>(evaluation, at)));
  }
  if (evaluation.pieces() == 1) return StoreResult(evaluation, element, piece);
  reinterpret_cast<Piece*>(evaluation.pieces_address)[item] = piece;
}

// Then for each element, if it has several pieces.
inline void JoinPieces(const Evaluation& evaluation, Index element) {
  if (!evaluation.HasValue(element)) return;
  const Piece* pieces = reinterpret_cast<const Piece*>(evaluation.pieces_address) + element;
  const Reducer reducer = evaluation.output.reducer;
  const Index stride = evaluation.elements();
  Piece all = NoTerms(reducer);
  for (Index i = evaluation.pieces(); i-- > 0;) all = Joined(reducer, all, pieces[i * stride]);
  StoreResult(evaluation, element, all);
}

}  // namespace hone::reference
