// The constants of sm100's kernel, and the family's definition.
#include "kernels/families/sm100/family.h"

#include "absl/strings/str_cat.h"
#include "kernels/families/tma/spec.h"

namespace hone::sm100 {
namespace {

std::string Spec(const Problem& problem, const Target& /*target*/, const Settings& settings,
                 absl::string_view knobs) {
  const layout::Sm100Block& block = settings.block;
  return TmaSpec(
      problem, block, "layout::Sm100Block",
      absl::StrCat(knobs,
                   Assignments(HONE_MEMBERS(block.head_start, block.left_type, block.right_type)),
                   "    block.grids = ", SourceOf(block.grids), ";\n"));
}

constexpr FamilyDefinition<Settings> kDefinition = {
    .name = "sm100",
    .header = "kernels/families/sm100/kernel.cuh",
    .revision = 1,
    .runs_on = [](const Target& target) { return target.capabilities().tcgen05; },
    .check_problem = CheckProblem,
    .knobs = Knobs,
    .seeds = Seeds,
    .infer = Infer,
    .check_rules = CheckRules,
    .estimate_us = EstimateUs,
    .spec = Spec,
    .epilogue = TmaEpilogueSource,
    .plan = MakePlan,
    .explain = Explain};

}  // namespace
}  // namespace hone::sm100

const hone::TypedFamily<hone::sm100::Settings>& hone::Sm100Family() {
  static const TypedFamily kFamily(sm100::kDefinition);
  return kFamily;
}
