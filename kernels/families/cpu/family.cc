// The constants of cpu's kernel, and the family's definition.
#include "kernels/families/cpu/family.h"

#include "absl/strings/substitute.h"
#include "kernels/families/common/operand_plan.h"

namespace hone::cpu {
namespace {

constexpr absl::string_view kSpec = R"($0  using Output = $1;
  static constexpr int kLanes = $2;
  static constexpr int kHeight = $3;
  static constexpr int kVectors = $4;
  static constexpr int kParts = $5;
  static constexpr bool kOuterKContiguous = $6;
  static constexpr bool kInnerKContiguous = $7;
  static constexpr bool kSwapped = $8;
  static constexpr int kPartsOfB = $9;
)";

std::string Spec(const Problem& problem, const Target& /*target*/, const Settings& settings,
                 absl::string_view /*knobs*/) {
  bool outer_k_contiguous = !problem.a.column_major;
  bool inner_k_contiguous = problem.b.column_major;
  if (settings.swapped) std::swap(outer_k_contiguous, inner_k_contiguous);
  return absl::Substitute(
      kSpec, OperandsSource(problem, AccumulatorType(problem.a.type)),
      SourceName(problem.is_plain() ? problem.d.type : AccumulatorType(problem.a.type)),
      settings.lanes(), settings.height, settings.vectors, Parts(problem), outer_k_contiguous,
      inner_k_contiguous, settings.swapped, PartsOfB(problem).size());
}

constexpr FamilyDefinition<Settings> kDefinition = {
    .name = "cpu",
    .header = "kernels/families/cpu/kernel.cuh",
    .revision = 1,
    .runs_on = [](const Target& target) { return !target.is_gpu(); },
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
}  // namespace hone::cpu

const hone::TypedFamily<hone::cpu::Settings>& hone::CpuFamily() {
  static const TypedFamily kFamily(cpu::kDefinition);
  return kFamily;
}
