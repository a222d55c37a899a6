#include "kernels/families/common/operand_plan.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "absl/strings/substitute.h"
#include "kernels/runtime/plan/call.h"
#include "support/status.h"

namespace hone {
namespace {

using plan::Value;

// As in kernels/device/repack.cuh, whose blocks loop over what the grid does not cover.
constexpr int kRepackThreads = 256;
constexpr int kRepackBlocksPerSm = 64;
// Rows of the copy start on sectors, and for 16 bits on cache lines.
constexpr int kRepackedRowElements = 64;
// What two 16-bit instructions multiply, and the least that weights are widened by.
constexpr int kMinScaleDepth = 32;

std::string SourceOf(const layout::ScaleGrid& grid) {
  return absl::Substitute("{$0, $1, $2, layout::BlockScales{$3}, DType{$4}}", grid.lines,
                          grid.depth, grid.k_contiguous, static_cast<int>(grid.tiled),
                          static_cast<int>(grid.type));
}

std::string SourceOf(const layout::ScaleTile& tile) {
  return absl::Substitute("{$0, $1, $2, $3}", SourceOf(tile.grid), tile.extent, tile.depth,
                          tile.word_lines);
}

bool HasHalves(const Problem& problem) {
  return problem.epilogue->pairing == epilogue::Pairing::kHalves;
}

// The lines whose numbers share a word of a stage. 1 if those are f32, or there are none.
int LinesInWord(const layout::ScaleGrid& grid) {
  return 8 * layout::kScaleWordBytes / ValueBits(grid.type);
}

// A group's K in a stage is a multiple of this.
int GrainOfGroups(const Problem& problem) {
  return problem.scaling.group_depth & -problem.scaling.group_depth;
}

// An operand's columns of N.
Value WidthOf(const Problem& problem, int operand) {
  for (const PartOfB& part : PartsOfB(problem)) {
    if (part.operand == operand) return problem.has_parts() ? part.matrix.columns : plan::N();
  }
  const int period = problem.epilogue->tensors.at(operand - kOperandD).port.period;
  return period > 0 ? period : plan::ColumnsOfD(problem);
}

// A view of the same extents, whose rows are aligned.
View InScratch(PlanDraft& draft, View view) {
  view.leading = plan::RoundUp(view.inner, kRepackedRowElements);
  view.batch_stride = view.leading * view.outer;
  view.address =
      plan::TakeScratch(draft.plan, view.batch_stride * view.batches * view.element_bytes);
  return view;
}

// Adds a step that copies an operand. `arguments` are those of the kernel's template.
void AddRepacking(PlanDraft& draft, const Target& target, const std::string& name,
                  absl::string_view arguments, int operand, const View& to) {
  const Value bytes = to.leading * to.outer * to.batches * to.element_bytes;
  const Arguments params = draft.AddKernel(
      {.name = name,
       .type = absl::StrCat("Repack<", arguments, ">"),
       .blocks = plan::Min(plan::DivideUp(bytes, int64_t{kRepackThreads} * kCopyAlignmentBytes),
                           int64_t{target.cores} * kRepackBlocksPerSm),
       .threads = kRepackThreads});
  params.Tensor("from", operand);
  params.I64("to", to.address);
  params.I64("to_leading", to.leading);
  params.I32("row_length", to.inner);
  params.I32("rows", to.outer);
  params.I32("batches", to.batches);
}

View JoinedView(PlanDraft& draft, const Problem& problem, const Target& target) {
  const bool by_columns = problem.b.column_major;
  const auto along_n = [by_columns](View& view) -> Value& {
    return by_columns ? view.outer : view.inner;
  };
  View whole = ViewOf(problem, kOperandB);
  along_n(whole) = plan::N();
  whole = InScratch(draft, whole);
  for (const PartOfB& part : PartsOfB(problem)) {
    View to = whole;
    along_n(to) = part.matrix.columns;
    to.address = to.address + (by_columns ? to.leading : 1) * (part.first * to.element_bytes);
    AddRepacking(draft, target, absl::StrCat("hone_join_", part.operand),
                 absl::StrCat(SourceName(problem.b.type), by_columns ? "" : ", 1"), part.operand,
                 to);
  }
  return whole;
}

}  // namespace

View ViewOf(const Problem& problem, int operand) {
  const Matrix matrix = OperandsOf(problem)[operand].matrix;
  const Value k = ValuesInElement(matrix.type) == 2 ? plan::DivideUp(plan::K(), 2) : plan::K();
  const bool of_b = std::ranges::count(PartsOfB(problem), operand, &PartOfB::operand) > 0;
  const Value rows = of_b ? k : plan::M();
  const Value columns = operand == kOperandA ? k : WidthOf(problem, operand);
  return {.address = plan::AddressOf(operand),
          .inner = matrix.column_major ? rows : columns,
          .outer = matrix.column_major ? columns : rows,
          .batches = problem.is_grouped() && operand != kOperandB ? 1 : plan::Batch(),
          .leading = plan::Leading(operand),
          .batch_stride = plan::BatchStride(operand),
          .element_bytes = SizeBytes(matrix.type)};
}

bool NeedsRepacking(const Problem& problem, const Matrix& operand) {
  return RowAlignmentBytes(problem, operand) < kCopyAlignmentBytes;
}

View AlignedView(PlanDraft& draft, const Problem& problem, const Target& target, int operand) {
  if (operand == kOperandB && problem.has_parts()) return JoinedView(draft, problem, target);
  View view = ViewOf(problem, operand);
  const Matrix& matrix = operand == kOperandA ? problem.a : problem.b;
  if (!NeedsRepacking(problem, matrix)) {
    plan::RequireRowAlignment(draft.plan, operand, kCopyAlignmentBytes);
    return view;
  }
  view = InScratch(draft, view);
  if (problem.is_grouped() && operand == kOperandA) view.batch_stride = 0;
  AddRepacking(draft, target, operand == kOperandA ? "hone_repack_a" : "hone_repack_b",
               SourceName(matrix.type), operand, view);
  return view;
}

double JoiningBytes(const Problem& problem) {
  if (!problem.has_parts()) return 0;
  return 2.0 * static_cast<double>(problem.n() * problem.k() * SizeBytes(problem.b.type));
}

void AddScales(const Arguments& scales, const Problem& problem) {
  const layout::ScaleGrids grids = problem.grids();
  for (const auto& [member, name, grid] : {std::tuple("a", kScaleOfA, grids.a),
                                           {"b", kScaleOfB, grids.b},
                                           {"zero", kZeroOfB, grids.zero}}) {
    if (grid.Exists()) {
      scales.Tensor(member, OperandIndex(problem, name));
    } else {
      scales.Tensor(member, plan::Tensor{0});
    }
  }
}

std::string OperandsSource(const Problem& problem, DType sum_type) {
  return absl::Substitute(R"(  using A = $0;
  using B = $1;
  using Sum = $2;
  static constexpr layout::ScaleGrids kGrids = $3;
  static constexpr bool kGathers = $4;
  static constexpr bool kInterleaved = $5;
)",
                          SourceName(problem.a.type), SourceName(problem.b.type),
                          SourceName(sum_type), SourceOf(problem.grids()), problem.gathers,
                          problem.interleaved);
}

std::string SourceOf(const layout::ScaleGrids& grids) {
  return absl::Substitute("{.a = $0, .b = $1, .zero = $2}", SourceOf(grids.a), SourceOf(grids.b),
                          SourceOf(grids.zero));
}

std::string SourceOf(const layout::ScaleStage& stage) {
  return absl::Substitute(
      "{.left = $0, .right = $1, .zero = $2, .scales_weights = $3, .by_tma = $4}",
      SourceOf(stage.left), SourceOf(stage.right), SourceOf(stage.zero), stage.scales_weights,
      stage.by_tma);
}

absl::Status CheckStagedOperands(const Problem& problem) {
  if (problem.k() == 0) return InvalidArgument("it has no stage to fill with K = 0");
  if (problem.has_quantised_weights() && (problem.a.column_major || !problem.b.column_major)) {
    return InvalidArgument("it widens weights only where K is contiguous in A and B");
  }
  if (problem.scaling.group_depth % kMinScaleDepth != 0) {
    return InvalidArgument("it scales ", kMinScaleDepth, " of K at a time, and a group has ",
                           problem.scaling.group_depth);
  }
  if (problem.gathers && NeedsRepacking(problem, problem.a)) {
    return InvalidArgument("it gathers rows that start at multiples of ", kCopyAlignmentBytes,
                           " bytes; A's alignment and leading dimension give ",
                           RowAlignmentBytes(problem, problem.a));
  }
  if (HasHalves(problem) && !problem.b.column_major &&
      problem.d.columns * SizeBytes(problem.b.type) % kCopyAlignmentBytes != 0) {
    return InvalidArgument("it needs the second half of a row of B to start at a multiple of ",
                           kCopyAlignmentBytes, " bytes");
  }
  return absl::OkStatus();
}

void RequireStagedOperands(v1::Plan& plan, const Problem& problem) {
  plan::Require(plan, plan::AtMost(1, plan::K()), "K is not zero");
  plan::Require(plan,
                plan::AtMost(plan::Max(plan::Max(plan::M(), plan::N()), plan::K()), kMaxExtent),
                absl::StrCat("M, N and K are at most ", kMaxExtent));
  if (HasHalves(problem) && !problem.b.column_major) {
    const int multiple = kCopyAlignmentBytes / SizeBytes(problem.b.type);
    plan::Require(plan, plan::IsMultiple(plan::N(), int64_t{2} * multiple),
                  absl::StrCat("each half of N is a multiple of ", multiple));
  }
}

absl::Status CheckScaleStage(const Problem& problem) {
  if (IsBlockScaled(problem.a.type))
    return InvalidArgument("its tensor cores have no block scales, which ", Name(problem.a.type),
                           " needs");
  const layout::ScaleGrids grids = problem.grids();
  const int lines = std::max(LinesInWord(grids.b), LinesInWord(grids.zero));
  if (lines > 1 &&
      (problem.d.columns % lines != 0 || problem.align_bytes < layout::kScaleWordBytes)) {
    return InvalidArgument("it copies these scales or zero points ", lines,
                           " at a time, so they must be aligned, and D's columns a multiple of ",
                           lines);
  }
  return absl::OkStatus();
}

layout::ScaleStage ScaleStageOf(const Problem& problem, bool swapped, int rows, int columns,
                                int depth) {
  const layout::ScaleGrids grids = problem.grids();
  if (!grids.Exist()) return {};
  const int lines_of_b = swapped ? rows : columns;
  // No word may span two blocks, wherever a tile or its second half starts.
  const int64_t starts =
      HasHalves(problem) ? std::gcd<int64_t>(lines_of_b / 2, problem.d.columns) : lines_of_b;
  const layout::ScaleTile a = {grids.a, swapped ? columns : rows, depth};
  const int sharing = static_cast<int>(std::gcd(starts, std::max(grids.b.lines, 1)));
  const layout::ScaleTile b = {grids.b, lines_of_b, depth, sharing * LinesInWord(grids.b)};
  return {
      swapped ? b : a, swapped ? a : b, {grids.zero, lines_of_b, depth, LinesInWord(grids.zero)}};
}

void RequireScaleStage(v1::Plan& plan, const Problem& problem, const layout::ScaleStage& stage) {
  int multiple = HasHalves(problem) ? std::max(stage.left.word_lines, stage.right.word_lines) : 1;
  const layout::ScaleGrids grids = problem.grids();
  for (const auto& [name, grid] : {std::pair(kScaleOfB, grids.b), {kZeroOfB, grids.zero}}) {
    if (LinesInWord(grid) == 1) continue;
    plan::RequireRowAlignment(plan, OperandIndex(problem, name), layout::kScaleWordBytes);
    multiple = std::max(multiple, LinesInWord(grid));
  }
  if (stage.scales_weights && problem.scaling.type == DType::kF16) {
    plan::Require(plan, plan::IsMultiple(plan::K(), GrainOfGroups(problem)),
                  absl::StrCat("K is a multiple of ", GrainOfGroups(problem)));
  }
  if (multiple == 1) return;
  plan::Require(plan, plan::IsMultiple(plan::ColumnsOfD(problem), multiple),
                absl::StrCat("D's columns are a multiple of ", multiple));
}

int MaxUnpromotedDepth(const Problem& problem) {
  if (problem.scaling.mode == Scaling::kGroup) return problem.scaling.group_depth;
  const bool loses_bits = IsFp8(problem.a.type) && problem.numerics != Numerics::kFast;
  return loses_bits || problem.scaling.mode == Scaling::kBlock ? kScaleBlock : 0;
}

bool MayScaleWeights(const Problem& problem) {
  if (!problem.has_quantised_weights() || problem.grids().b.type == DType::kF32) return false;
  // Past the end of K, a code of 0 times a real scale could overflow f16, and A's zero times that
  // is NaN.
  return problem.scaling.type != DType::kF16 || problem.k() % GrainOfGroups(problem) == 0;
}

bool ShouldScaleWeights(const Problem& problem, int rows_of_a) {
  constexpr int kMinRows = 64;  // From here on, a group has no fewer sums than pairs of weights.
  return MayScaleWeights(problem) && (IsBlockScaled(problem.b.type) || rows_of_a >= kMinRows ||
                                      problem.numerics == Numerics::kBatchInvariant);
}

}  // namespace hone
