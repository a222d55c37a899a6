// The constants of sm90's kernel, and the family's definition.
#include "kernels/families/sm90/family.h"

#include "absl/strings/str_cat.h"
#include "kernels/families/tma/spec.h"

namespace hone::sm90 {
namespace {

std::string Spec(const Problem& problem, const Target& /*target*/, const Settings& settings,
                 absl::string_view knobs) {
  return TmaSpec(
      problem, settings.block, "layout::Sm90Block",
      absl::StrCat(knobs, "    block.scales = ", SourceOf(settings.block.scales), ";\n"));
}

constexpr FamilyDefinition<Settings> kDefinition = {
    .name = "sm90",
    .header = "kernels/families/sm90/kernel.cuh",
    .revision = 1,
    .runs_on = [](const Target& target) { return target.capabilities().wgmma; },
    .check_problem = CheckProblem,
    .knobs = Knobs,
    .seeds = Seeds,
    .infer = Infer,
    .check_rules = CheckRules,
    .estimate_us = EstimateUs,
    .roughness = Roughness,
    .spec = Spec,
    .epilogue = TmaEpilogueSource,
    .plan = MakePlan,
    .explain = Explain};

}  // namespace
}  // namespace hone::sm90

const hone::TypedFamily<hone::sm90::Settings>& hone::Sm90Family() {
  static const TypedFamily kFamily(sm90::kDefinition);
  return kFamily;
}
