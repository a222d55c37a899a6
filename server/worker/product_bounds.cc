#include "server/worker/product_bounds.h"

#include "kernels/reference/epilogue_bounds.h"
#include "support/status.h"

namespace hone {
namespace {

using reference::Bounds;
using reference::Sweep;

// Of the columns from `first` on.
Bounds FromColumn(Bounds bounds, int64_t first) {
  for (reference::View* end : {&bounds.low, &bounds.high})
    end->address += end->Offset({0, 0, first}) * SizeBytes(end->type);
  return bounds;
}

Matrix Accumulators(const Problem& problem) {
  return {AccumulatorType(problem.a.type), problem.m(), problem.n()};
}

reference::Blocks BlocksOf(const Problem& problem, const TestCall& call, absl::string_view name,
                           const layout::ScaleGrid& grid) {
  if (!grid.Exists()) return {};
  const reference::View view = call.operands[OperandIndex(problem, name)].low;
  const bool tiled = grid.tiled != layout::BlockScales::kNone;
  return {name == kScaleOfA || tiled ? view : view.Transposed(), grid.lines,
          grid.depth == 0 ? problem.k() : grid.depth, tiled};
}

// Those that the kernel must find become its output's bounds.
absl::StatusOr<reference::Blocks> DivisorsOfA(Reference& reference, const Problem& problem,
                                              const TestCall& call) {
  const Scaling& scaling = problem.scaling;
  const int64_t depth = scaling.mode == Scaling::kBlock ? kScaleBlock : problem.k() + 1;
  const Bounds& scales = call.operands[OperandIndex(problem, kScaleOfA)];
  if (!scaling.finds_scales_of_a()) return reference::Blocks{scales.low, problem.a.rows + 1, depth};
  for (const reference::View& end : {scales.low, scales.high}) {
    const Sweep sweep = {.action = Sweep::Action::kFindScales,
                         .view = end,
                         .end = end.batches * end.rows * end.columns,
                         .a = call.operands[kOperandA].low,
                         .depth = depth};
    HONE_RETURN_IF_ERROR(reference.Run(sweep).status());
  }
  return reference::Blocks{scales.low, 1, depth};
}

}  // namespace

int64_t PackedBytes(const Matrix& matrix, int64_t batch) {
  return PackedAs(matrix.type, matrix).SpanBytes(batch);
}

Bounds BoundsAt(Address low, const Matrix& matrix, int64_t batch) {
  const Matrix packed = PackedAs(matrix.type, matrix);
  return {ViewOf(packed, batch, low), ViewOf(packed, batch, low + PackedBytes(matrix, batch))};
}

// Without an epilogue, the product's bounds are D's.
int64_t AccumulatorBoundsBytes(const Problem& problem) {
  return problem.epilogue->is_plain() ? 0 : 2 * PackedBytes(Accumulators(problem), problem.batch);
}

double ToleranceOn(reference::Data data, const Problem& problem) {
  const bool is_exact = data == reference::Data::kIntegers && !problem.scaling.quantises_a;
  return is_exact ? 0 : Tolerance(AfterQuantising(problem));
}

absl::Status ComputeBounds(Testbed& testbed, const Problem& problem, const TestCall& call,
                           const IndexTables& indices, double tolerance, Address acc) {
  const bool plain = problem.epilogue->is_plain();
  const layout::ScaleGrids grids = problem.grids();
  const Bounds sums =
      plain ? call.operands[kOperandD] : BoundsAt(acc, Accumulators(problem), problem.batch);
  reference::Product product = {
      .a = call.operands[kOperandA].low,
      .tolerance = tolerance,
      .a_scales = BlocksOf(problem, call, kScaleOfA, grids.a),
      .b_scales = BlocksOf(problem, call, kScaleOfB, grids.b),
      .b_zeros = BlocksOf(problem, call, kZeroOfB, grids.zero),
      .b_run = problem.interleaved ? 16 * ValuesInElement(problem.b.type) : 0};
  if (problem.scaling.quantises_a) {
    HONE_ASSIGN_OR_RETURN(product.a_divisors, DivisorsOfA(testbed.reference(), problem, call));
  }
  for (const PartOfB& part : PartsOfB(problem)) {
    product.b = call.operands[part.operand].low;
    product.d = FromColumn(sums, part.first);
    for (const reference::Group& group : indices.Groups()) {
      product.group = group;
      HONE_RETURN_IF_ERROR(testbed.reference().Multiply(product));
    }
  }
  if (plain) return absl::OkStatus();
  return EvaluateEpilogue(
      testbed.reference(), testbed.driver(), *problem.epilogue, call.alpha(), call.beta(), sums,
      call.operands.subspan(kOperandD, problem.epilogue->tensors.size()), indices.origins());
}

}  // namespace hone
