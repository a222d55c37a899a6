// The constants of sm80's kernel, and the family's definition.
#include "kernels/families/sm80/family.h"

#include <algorithm>

#include "absl/strings/substitute.h"
#include "kernels/families/common/operand_plan.h"

namespace hone::sm80 {
namespace {

std::string Spec(const Problem& problem, const Target& target, const Settings& settings,
                 absl::string_view knobs) {
  const layout::Sm80Block& block = settings.block;
  const std::string assignments =
      absl::StrCat(knobs,
                   Assignments(HONE_MEMBERS(
                       block.tile_rows, block.tile_columns, block.tile_depth, block.left_mn_major,
                       block.right_mn_major, block.left_bits, block.right_bits, block.a_in_chunks,
                       block.b_in_chunks, block.interleaved, block.warps_down, block.warps_across,
                       block.warps_deep, block.promote_depth, block.real_bytes)),
                   "    block.scales = ", SourceOf(block.scales),
                   ";\n    block.pass = ", SourceOf(block.pass), ";\n");
  // Holding the compiler to under 128 registers would only make it spill.
  const int blocks_per_sm = std::min(BlocksPerSm(target, block), 512 / block.Threads());
  return absl::Substitute(
      "$0  static constexpr auto kBlock = $1;\n  static constexpr int kBlocksPerSm = $2;\n",
      OperandsSource(problem, AccumulatorType(problem.a.type)),
      ConstantSource("layout::Sm80Block", "block", assignments), blocks_per_sm);
}

constexpr FamilyDefinition<Settings> kDefinition = {
    .name = "sm80",
    .header = "kernels/families/sm80/kernel.cuh",
    .revision = 1,
    .runs_on = [](const Target& target) { return target.capabilities().mma; },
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
}  // namespace hone::sm80

const hone::TypedFamily<hone::sm80::Settings>& hone::Sm80Family() {
  static const TypedFamily kFamily(sm80::kDefinition);
  return kFamily;
}
