// The source that instantiates sm100's kernel, and the family's definition.
#include "kernels/families/sm100/family.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "kernels/families/common/operand_plan.h"
#include "kernels/families/tma/plan.h"

namespace hone::sm100 {
namespace {

constexpr absl::string_view kHeader = "kernels/families/sm100/kernel.cuh";

std::string Source(const Problem& problem, const Target& target, const Settings& settings,
                   absl::string_view knobs) {
  const layout::Sm100Block& block = settings.block;
  const std::string assignments = absl::StrCat(
      knobs,
      Assignments(HONE_MEMBERS(block.left_mn_major, block.right_mn_major, block.overlaps,
                               block.left_type, block.right_type, block.left_bits, block.right_bits,
                               block.interleaved, block.max_groups, block.gathers)),
      "    block.grids = ", SourceOf(block.grids), ";\n");
  std::string text = absl::StrCat(
      StripKernelSource(kHeader, problem, target, block.strips, "layout::Sm100Block", assignments),
      "HONE_KERNEL(", kKernelName, ", sm100::Kernel<Config>)\n", RepackSource(problem));
  if (block.ScaleTiles() > 0)
    absl::StrAppend(&text, "HONE_KERNEL(", kClearKernelName, ", sm100::ClearScalePadding)\n");
  if (Retiles(block)) {
    absl::SubstituteAndAppend(
        &text, "using Retile = sm100::RetileScales<$0, $1>;\nHONE_KERNEL($2, Retile)\n",
        TileM(block), block.gathers, kRetileKernelName);
  }
  return text + "\n}  // namespace hone::device\n";
}

constexpr FamilyDefinition<Settings> kDefinition = {
    .name = "sm100",
    .header = kHeader,
    .revision = 1,
    .runs_on = [](const Target& target) { return target.capabilities().tcgen05; },
    .check_problem = CheckProblem,
    .knobs = Knobs,
    .seeds = Seeds,
    .infer = Infer,
    .check_rules = CheckRules,
    .estimate_us = EstimateUs,
    .source = Source,
    .plan = MakePlan,
    .explain = Explain};

}  // namespace
}  // namespace hone::sm100

const hone::TypedFamily<hone::sm100::Settings>& hone::Sm100Family() {
  static const TypedFamily kFamily(sm100::kDefinition);
  return kFamily;
}
