#include "kernels/families/common/epilogue_plan.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "kernels/epilogue/generator.h"
#include "kernels/families/common/tile_order.h"
#include "kernels/layout/finish_block.h"
#include "kernels/source_marks.h"

namespace hone {
namespace {

using epilogue::Axis;
using epilogue::Op;
using epilogue::Port;
using epilogue::Shape;

constexpr int kVectorBytes = 16;

double Instructions(Op op) {
  if (op == Op::kInput || op == Op::kRound) return 1.5;
  if (op < Op::kExp) return op < Op::kRound ? 0 : 0.5;
  if (op >= Op::kAdd || op == Op::kRelu || op == Op::kDRelu) return op == Op::kDivide ? 8 : 1;
  return op >= Op::kDTanh ? 20 : 8;
}

}  // namespace

std::string EpilogueSource(const Problem& problem) {
  std::string source = GenerateSource(*problem.epilogue, ScopeOf(problem));
  if (problem.numerics == Numerics::kBatchInvariant && !problem.epilogue->is_plain())
    absl::StrAppend(&source, kNoContractionMark);
  return source;
}

double EpilogueInstructions(const Problem& problem) {
  double instructions = 0;
  for (const epilogue::Node& node : problem.epilogue->nodes) instructions += Instructions(node.op);
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    if (tensor.is_output() && tensor.port.tensor > 0) instructions += tensor.is_reduction() ? 3 : 1;
  }
  return instructions;
}

int WidestBlock(const Problem& problem) {
  int widest = 1;
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    widest = std::max(widest, tensor.port.block_columns);
  }
  return widest;
}

int ColumnSpan(const Problem& problem) {
  return std::max(WidestBlock(problem), 2 * problem.epilogue->partner);
}

int ColumnsPerOutput(const Problem& problem) {
  return problem.epilogue->pairing == epilogue::Pairing::kNone ? 1 : 2;
}

bool JoinsColumns(const Problem& problem) {
  return ColumnsPerOutput(problem) > 1 || ColumnSpan(problem) > 1;
}

bool FollowingDSwaps(const Problem& problem) {
  return problem.d.column_major && !JoinsColumns(problem) && !problem.epilogue->HasRowSums();
}

std::string SourceOf(const layout::PassTile& tile) {
  return absl::Substitute(
      "{.rows = $0, .columns = $1, .width = $2, .threads = $3, .swapped = $4, .aligned = $5}",
      tile.rows, tile.columns, tile.width, tile.threads, tile.swapped, tile.aligned);
}

plan::Value RowsOfKernel(const Problem& problem, bool swapped) {
  return swapped ? plan::ColumnsOfD(problem) : plan::M();
}

plan::Value ColumnsOfKernel(const Problem& problem, bool swapped) {
  return RowsOfKernel(problem, !swapped);
}

unsigned AlignedTensors(const Problem& problem, bool swapped) {
  unsigned aligned = 0;
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    const Matrix matrix = MatrixOf(problem, tensor);
    const bool along_columns =
        tensor.port.shape != Shape::kScalar && matrix.column_major == swapped;
    if (along_columns && !tensor.is_reduction() && !tensor.full_width && !tensor.port.IsRowSum() &&
        RowAlignmentBytes(problem, matrix) >= kVectorBytes) {
      aligned |= 1U << tensor.port.tensor;
    }
  }
  return aligned;
}

void RequireAlignedTensors(v1::Plan& plan, unsigned aligned) {
  for (int tensor = 0; aligned >> tensor != 0; ++tensor) {
    if ((aligned >> tensor & 1) != 0)
      plan::RequireRowAlignment(plan, kOperandD + tensor, kVectorBytes);
  }
}

PartCounts PartsOfTiles(const Problem& problem, bool swapped, int tile_rows, int tile_columns) {
  const int tile_m = swapped ? tile_columns : tile_rows;
  const plan::Value along_m = SlotsOfRows(problem, tile_m);
  const plan::Value along_n =
      plan::DivideUp(plan::ColumnsOfD(problem), swapped ? tile_rows : tile_columns);
  return {.of_rows = swapped ? along_m : along_n,
          .of_columns = swapped ? along_n : along_m,
          .of_scalar = along_m * along_n,
          .tile_m = tile_m};
}

EpiloguePlan::EpiloguePlan(PlanDraft& draft, const Problem& problem, bool swapped,
                           const PartCounts& counts, bool atomic)
    : draft_(draft), problem_(problem), swapped_(swapped), atomic_(atomic), tile_m_(counts.tile_m) {
  const std::vector<Port> ports = PortsOf(*problem.epilogue).reductions;
  for (int i = 0; i < std::ssize(ports); ++i) {
    const Axis axis = AxisOf(ports[i], swapped);
    if (axis == Axis::kBoth) continue;
    Reduction reduction = {ports[i], i, 1, counts.of_scalar, 0};
    if (axis != Axis::kNeither) {
      reduction.length = RowsOfKernel(problem, swapped != (axis == Axis::kColumns));
      reduction.parts = axis == Axis::kRows ? counts.of_rows : counts.of_columns;
    }
    if (atomic) {
      reduction.parts = 0;
      AddStep(reduction);
    } else {
      reduction.address =
          plan::TakeScratch(draft.plan, reduction.parts * reduction.length * Products(problem) *
                                            SizeBytes(problem.epilogue->real()));
    }
    reductions_.push_back(reduction);
  }
}

void EpiloguePlan::AddArguments(const Arguments& params) const {
  const Arguments epilogue = params.Struct("epilogue");
  for (const epilogue::Tensor& tensor : problem_.epilogue->tensors) {
    const std::string member = absl::StrCat("tensors[", tensor.port.tensor, "]");
    const auto reduction = std::ranges::find(reductions_, tensor.port, &Reduction::port);
    const int operand = kOperandD + tensor.port.tensor;
    if (tensor.port.IsRowSum()) {
      // Kernels count the terms by the leading dimension, which a call never gives as zero.
      epilogue.Tensor(member,
                      {plan::AddressOf(operand), plan::DivideUp(plan::K(), tensor.port.block_depth),
                       plan::BatchStride(operand)});
    } else if (reduction == reductions_.end() || atomic_) {
      epilogue.Tensor(member, operand);
    } else {
      epilogue.Tensor(member, {reduction->address, reduction->length,
                               problem_.is_grouped() ? 0 : reduction->length * reduction->parts});
    }
  }
  epilogue.I64("alpha", plan::Alpha());
  epilogue.I64("beta", plan::Beta());
  epilogue.I32("rows", RowsOfKernel(problem_, swapped_));
  epilogue.I32("columns", ColumnsOfKernel(problem_, swapped_));
  AddGroups(epilogue.Struct("groups"), problem_);
}

void AddGroups(const Arguments& groups, const Problem& problem) {
  for (const auto& [member, name] :
       {std::pair("ends", kGroupEnds), {"a_rows", kRowsOfA}, {"d_rows", kRowsOfD}}) {
    const int operand = OperandIndex(problem, name);
    groups.I64(member, operand == 0 ? 0 : plan::AddressOf(operand));
  }
  groups.I32("count", plan::Batch());
  groups.I32("rows", plan::M());
  groups.I64("rows_of_a", plan::RowsOfA(problem));
}

void EpiloguePlan::AddFinishingSteps() const {
  if (atomic_) return;
  for (const Reduction& reduction : reductions_) AddStep(reduction);
}

void EpiloguePlan::AddStep(const Reduction& reduction) const {
  const int width = layout::FinishWidth(reduction.port.shape == Shape::kScalar);
  const Arguments params = draft_.AddKernel(
      {.name = absl::StrCat("hone_finish_", reduction.index),
       .type = absl::StrCat("FinishReduction<Epilogue, ", reduction.index, ">"),
       .blocks =
           plan::DivideUp(reduction.length, width) * (reduction.port.per_batch ? plan::Batch() : 1),
       .threads = layout::kFinishThreads,
       .shared_bytes = layout::kFinishSharedBytes,
       .overlaps_previous = !atomic_ && draft_.plan.steps().rbegin()->has_kernel()});
  params.Tensor("parts", {reduction.address, reduction.length, reduction.length * reduction.parts});
  params.Tensor("output", kOperandD + reduction.port.tensor);
  params.I64("part_count", reduction.parts);
  params.I32("length", reduction.length);
  AddGroups(params.Struct("by_group.groups"), problem_);
  params.I32("by_group.tile_rows", tile_m_);
  params.I32(
      "by_group.in_slot",
      problem_.is_grouped() ? plan::DivideUp(reduction.parts, SlotsOfRows(problem_, tile_m_)) : 0);
}

}  // namespace hone
