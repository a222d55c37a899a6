#include "kernels/families/common/plan_draft.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "kernels/compile/compile.h"
#include "kernels/families/common/epilogue_plan.h"
#include "kernels/runtime/drivers/host_cpu.h"
#include "tests/problems.h"

namespace hone {
namespace {

using ::testing::HasSubstr;

// Its parameter has an I64 `address`, and then the ints `rows` and `columns`.
constexpr absl::string_view kKernel = R"(
  struct Probe {
    static constexpr int kThreads = 1;
    static constexpr int kBlocksPerSm = 1;
    struct Params { I64 address; int rows; int columns; };
    template <typename... Rest>
    HONE_INLINE static void Run(const Params&, Rest...) {}
  };
)";

class PlanDraftArguments : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (CompilerVersion(GetParam()).empty()) GTEST_SKIP() << "no CUDA toolkit";
  }

  // The compiler's errors for a plan that passes `longs` and then `ints`.
  static std::string Errors(const std::vector<std::string>& longs,
                            const std::vector<std::string>& ints) {
    const Problem problem = TestProblem("16x16x16");
    PlanDraft draft(problem);
    const Arguments params = draft.AddKernel({.name = "probe", .type = "Spec::Probe", .blocks = 1});
    for (const std::string& member : longs) params.I64(member, 0);
    for (const std::string& member : ints) params.I32(member, 0);
    worker::CompileRequest request;
    request.set_arch(GetParam());
    request.set_source(draft.Source(GetParam().starts_with("sm_")
                                        ? "kernels/families/simt/kernel.cuh"
                                        : "kernels/families/cpu/kernel.cuh",
                                    EpilogueSource(problem), kKernel));
    return Compile(request).value().errors();
  }
};

TEST_P(PlanDraftArguments, CompileOnlyWhereTheKernelHasThem) {
  EXPECT_EQ(Errors({"address"}, {"rows", "columns"}), "");
  EXPECT_THAT(Errors({"address"}, {"columns", "rows"}),
              HasSubstr("passes columns in another place"));
  EXPECT_THAT(Errors({"address", "rows"}, {}), HasSubstr("passes rows in another place"));
  EXPECT_THAT(Errors({"address"}, {"rows"}), HasSubstr("HONE_ALL_MEMBERS"));
}

INSTANTIATE_TEST_SUITE_P(, PlanDraftArguments, testing::Values("sm_90a", HostArch()));

}  // namespace
}  // namespace hone
