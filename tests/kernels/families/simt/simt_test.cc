#include "kernels/families/registry.h"
#include "tests/kernels/families/clean_compile.h"
#include "tests/problems.h"

namespace hone {
namespace {

using testing::HasSubstr;

std::string Refusal(const Problem& problem, absl::string_view config) {
  return ErrorOf(Complete(problem, TypicalTarget("sm_80").value(), ParseConfig(config).value()));
}

TEST(Simt, EachRuleIsStatedWithALegalNeighbour) {
  EXPECT_THAT(Refusal(TestProblem("64x64x64", "lda: 66"), "simt:copy_a=16"),
              HasSubstr("aligned to 16 bytes; they are aligned to 4; try copy_a=4"));
  EXPECT_THAT(Refusal(TestProblem("64x64x64"), "simt:tile=64x64x8,thread_tile=1x1"),
              testing::AllOf(HasSubstr("makes 4,096 threads"), HasSubstr("; try ")));
}

TEST(Simt, TheBestEstimateCompilesWithoutSpillsForEachTypeAndGeneration) {
  if (CompilerVersion("sm_80").empty()) GTEST_SKIP() << "This build has no CUDA toolkit.";
  const Family& simt = **FindFamily("simt");
  for (const auto& [arch, type] :
       {std::pair{"sm_80", "f64"}, {"sm_89", "f16"}, {"sm_90a", "f32"}, {"sm_120", "bf16"}}) {
    const Problem problem = TestProblem("4096x4096x4096", absl::StrCat("a_dtype: '", type, "'"));
    const Target target = TypicalTarget(arch).value();
    ExpectCleanCompile(problem, target, RankedSeeds(simt, problem, target)[0].config);
  }
}

}  // namespace
}  // namespace hone
