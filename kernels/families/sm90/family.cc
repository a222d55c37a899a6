// The source that instantiates sm90's kernel, and the family's definition.
#include "kernels/families/sm90/family.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "kernels/families/common/operand_plan.h"
#include "kernels/families/tma/plan.h"

namespace hone::sm90 {
namespace {

constexpr absl::string_view kHeader = "kernels/families/sm90/kernel.cuh";

std::string OtherKernels(const Problem& problem, const layout::Sm90Block& block) {
  std::string text = RepackSource(problem);
  if (block.splits_tail) {
    absl::SubstituteAndAppend(&text, R"(using Fold = sm90::FoldTail<$1, $3>;
HONE_KERNEL($0, Fold)
HONE_KERNEL($2, sm90::Kernel<Config>::FinishTail)
)",
                              kFoldTailKernelName, kFoldTailThreads, kFinishTailKernelName,
                              SourceName(AccumulatorType(problem.a.type)));
  }
  return text;
}

std::string Source(const Problem& problem, const Target& target, const Settings& settings,
                   absl::string_view knobs) {
  const layout::Sm90Block& block = settings.block;
  const std::string assignments =
      absl::StrCat(knobs,
                   Assignments(HONE_MEMBERS(block.left_mn_major, block.right_mn_major,
                                            block.splits_tail, block.left_bits, block.right_bits,
                                            block.interleaved, block.max_groups, block.gathers)),
                   "    block.scales = ", SourceOf(block.scales), ";\n");
  return absl::StrCat(
      StripKernelSource(kHeader, problem, target, block.strips, "layout::Sm90Block", assignments),
      "HONE_KERNEL(", kKernelName, ", sm90::Kernel<Config>)\n", OtherKernels(problem, block),
      "\n}  // namespace hone::device\n");
}

constexpr FamilyDefinition<Settings> kDefinition = {
    .name = "sm90",
    .header = kHeader,
    .revision = 1,
    .runs_on = [](const Target& target) { return target.capabilities().wgmma; },
    .check_problem = CheckProblem,
    .knobs = Knobs,
    .seeds = Seeds,
    .infer = Infer,
    .check_rules = CheckRules,
    .estimate_us = EstimateUs,
    .roughness = Roughness,
    .source = Source,
    .plan = MakePlan,
    .explain = Explain};

}  // namespace
}  // namespace hone::sm90

const hone::TypedFamily<hone::sm90::Settings>& hone::Sm90Family() {
  static const TypedFamily kFamily(sm90::kDefinition);
  return kFamily;
}
