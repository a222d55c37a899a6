// The constants of simt's kernel, and the family's definition.
#include "kernels/families/simt/family.h"

#include <algorithm>

#include "absl/strings/substitute.h"
#include "kernels/families/common/operand_plan.h"

namespace hone::simt {
namespace {

constexpr absl::string_view kSpec = R"($0  static constexpr simt::BlockLayout kLayout = {
      .outer = $1,
      .inner = $2,
      .shared_parts = $3,
      .real_bytes = sizeof(Epilogue::Real)};
  static constexpr layout::PassTile kPass = kLayout.Pass($4);
  static constexpr int kStoreElements = $5;
  static constexpr int kBlocksPerSm = $6;
)";

std::string SourceOf(const OperandLayout& layout) {
  return absl::Substitute(
      "{.lines = $0, .depth = $1, .thread_lines = $2, .k_contiguous = $3,\n"
      "                .copy_elements = $4, .sum_bytes = $5}",
      layout.lines, layout.depth, layout.thread_lines, layout.k_contiguous, layout.copy_elements,
      layout.sum_bytes);
}

std::string Spec(const Problem& problem, const Target& target, const Settings& settings,
                 absl::string_view /*knobs*/) {
  const BlockLayout block = settings.Block();
  // Holding the compiler to fewer registers than this would only make it spill.
  constexpr int kMinRegisters = 128;
  const int blocks_per_sm =
      std::min(BlocksPerSm(target, settings), kRegistersPerSm / kMinRegisters / block.Threads());
  return absl::Substitute(kSpec, OperandsSource(problem, settings.sum_type), SourceOf(block.outer),
                          SourceOf(block.inner), block.shared_parts, settings.swapped,
                          settings.copy_bytes[kOperandD] / SizeBytes(problem.d.type),
                          blocks_per_sm);
}

constexpr FamilyDefinition<Settings> kDefinition = {
    .name = "simt",
    .header = "kernels/families/simt/kernel.cuh",
    .revision = 1,
    .runs_on = [](const Target& target) { return target.is_gpu(); },
    .check_problem = CheckProblem,
    .knobs = Knobs,
    .seeds = Seeds,
    .infer = Infer,
    .check_rules = CheckRules,
    .estimate_us = EstimateUs,
    .spec = Spec,
    .plan = MakePlan,
    .explain = Explain};

}  // namespace
}  // namespace hone::simt

const hone::TypedFamily<hone::simt::Settings>& hone::SimtFamily() {
  static const TypedFamily kFamily(simt::kDefinition);
  return kFamily;
}
