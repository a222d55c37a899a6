#include <gmock/gmock.h>

#include "hone/v1/plan.pb.h"
#include "kernels/families/cublaslt/cublaslt_family.h"
#include "kernels/families/registry.h"
#include "kernels/launch/call.h"
#include "tests/problems.h"

namespace hone {
namespace {

using testing::HasSubstr;

// The complete config, or the error.
std::string Completed(absl::string_view text, const Problem& problem = TestProblem("16x64x32")) {
  const absl::StatusOr<Config> config =
      Complete(problem, *TypicalTarget("sm_90a"), *ParseConfig(text));
  return config.ok() ? ToString(*config) : std::string(config.status().message());
}

v1::Plan PlanFor(const Problem& problem, absl::string_view arch) {
  return CublasltFamily().Plan(problem, *TypicalTarget(arch),
                               *ParseConfig(Completed("cublaslt:algo=66,tile=23", problem)));
}

TEST(CublasltFamily, FillsInTheLibrarysDefaultsAndAcceptsWhatItPrints) {
  const std::string text = Completed("cublaslt:cluster=3,algo=66");
  EXPECT_EQ(text,
            "cublaslt:algo=66,tile=0,split_k=1,reduction=0,swizzle=0,option=0,stages=0,"
            "inner_shape=0,cluster=3");
  EXPECT_EQ(Completed(text), text);
}

TEST(CublasltFamily, SaysWhyAConfigIsIllegal) {
  EXPECT_THAT(Completed("cublaslt"), HasSubstr("needs algo"));
  EXPECT_THAT(Completed("cublaslt:algo=1,cluster=65536"), HasSubstr("it takes 0..65535"));
  EXPECT_THAT(Completed("cublaslt:algo=1", TestProblem("8x8x0")), HasSubstr("a size of 0"));
}

TEST(CublasltFamily, OnlyFastNumericsMaySumInTheOutputsType) {
  EXPECT_THAT(Completed("cublaslt:algo=1,reduction=4"), HasSubstr("reproducible numerics forbid"));
  EXPECT_THAT(Completed("cublaslt:algo=1,reduction=4", TestProblem("8x8x8", "numerics: 'fast'")),
              testing::StartsWith("cublaslt:"));
}

TEST(CublasltFamily, APlanServesOnlyTheCallThatItWasOfferedFor) {
  const v1::Plan plan = PlanFor(TestProblem("16x64x32"), "sm_90a");
  EXPECT_EQ(plan.steps(0).cublaslt().attributes().at("tile"), 23);
  EXPECT_EQ(CheckServes(plan, TestProblem("16x64x32")), absl::OkStatus());
  EXPECT_FALSE(CheckServes(plan, TestProblem("24x64x32")).ok());
  for (const char* change : {"batch: 2", "lda: 33", "ldb: 33", "ldd: 65", "align: 8"}) {
    EXPECT_FALSE(CheckServes(plan, TestProblem("16x64x32", change)).ok()) << change;
  }
}

TEST(CublasltFamily, AsksForTheRecommendedWorkspace) {
  for (const auto& [arch, mebibytes] : {std::pair("sm_80", 4), std::pair("sm_89", 4),
                                        std::pair("sm_90a", 32), std::pair("sm_120", 32)}) {
    EXPECT_EQ(PlanFor(TestProblem("8x8x8"), arch).scratch_bytes().value(), mebibytes << 20) << arch;
  }
}

}  // namespace
}  // namespace hone
