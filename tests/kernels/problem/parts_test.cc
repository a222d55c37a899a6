#include "kernels/families/registry.h"
#include "kernels/runtime/cublaslt/cublaslt_form.h"
#include "kernels/runtime/plan/call.h"
#include "tests/problems.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> OperandTexts(const Problem& problem) {
  std::vector<std::string> texts;
  for (const OperandSpec& each : OperandsOf(problem))
    texts.push_back(absl::StrCat(each.name, " ", each.matrix.columns, " ", each.matrix.leading));
  return texts;
}

TEST(Parts, EachIsAnOperand) {
  const Problem problem = TestProblem("4x96x8", "parts: ' 64, 24,8' ldb: 16 epilogue: 'bias'");
  EXPECT_THAT(OperandTexts(problem),
              ElementsAre("A 8 8", "B 64 16", "D 96 96", "bias 96 96", "b_1 24 16", "b_2 8 16"));
  EXPECT_EQ(PartsOfB(problem)[2].operand, OperandIndex(problem, "b_2"));
  EXPECT_THAT(ToString(problem), HasSubstr(" --parts 64,24,8 "));
  const Problem by_rows = TestProblem("4x96x8", "parts: '64,32' layout: 'rrr'");
  EXPECT_THAT(OperandTexts(by_rows), ElementsAre("A 8 8", "B 64 64", "D 96 96", "b_1 32 32"));
  EXPECT_EQ(ProblemFromProto(ToProto(by_rows)).value(), by_rows);
  EXPECT_EQ(TestProblem("4x96x8", "parts: '64,32' layout: 'rrr' ldb: 64"), by_rows);
  EXPECT_EQ(TestProblem("4x96x8", "parts: '96'"), TestProblem("4x96x8"));
}

TEST(Parts, AMistakeNamesTheFix) {
  const std::pair<const char*, const char*> cases[] = {
      {"parts: '64,16'", "parts: the widths add up to 80, and N is 96"},
      {"parts: '96,0'", "widths of 1 or more"},
      {"parts: '64;32'", "such as 4096,1024,1024"},
      {"parts: '32,16,16,16,16'", "give up to 4 widths"},
      {"parts: '64,32' batch: 2", "do not go with a batch"},
      {"parts: '64,32' groups: 2", "do not go with groups"},
      {"parts: '64,32' a_dtype: 'e4m3' scaling: 'row'", "do not go with scales"},
      {"parts: '64,32' epilogue: 'D = acc + b_1[n]'", "b_1 is the name of a part"},
      {"parts: '64,32' layout: 'rrr' ldb: 128", "row-major parts of B are packed"}};
  for (const auto& [fields, error] : cases)
    EXPECT_THAT(ErrorOf(TryProblem("4x96x64", fields)), HasSubstr(error));
}

TEST(Parts, APlanServesOnlyItsOwn) {
  for (const char* arch : {"sm_86", "sm_90a", "sm_100a", "x86-64"}) {
    SCOPED_TRACE(arch);
    const Target target = TypicalTarget(arch).value();
    const auto plan_of = [&target](const Problem& problem) {
      const Config config = BestEstimate(problem, target).value();
      return (*FindFamily(config.family))->Plan(problem, target, config);
    };
    const Problem problem = TestProblem("16x384x256", "parts: '256,128'");
    const Problem whole = TestProblem("16x384x256");
    const v1::Plan plan = plan_of(problem);
    EXPECT_EQ(ErrorOf(CheckServes(plan, TestProblem("9x384x512", "parts: '256,128'"))), "OK");
    for (const Problem& other : {whole, TestProblem("16x384x256", "parts: '128,256'")})
      EXPECT_THAT(ErrorOf(CheckServes(plan, other)), HasSubstr("other parts"));
    EXPECT_THAT(ErrorOf(CheckServes(plan_of(whole), problem)), HasSubstr("other parts"));
    const Problem odd = TestProblem("16x101x33", "parts: '50,51' layout: 'rrr' align: 2");
    EXPECT_EQ(ErrorOf(CheckServes(plan_of(odd), odd)), "OK");
  }
}

TEST(Parts, CublasltRefusesThem) {
  const Problem problem = TestProblem("16x384x256", "parts: '256,128'");
  EXPECT_THAT(ErrorOf(cublaslt::CheckProduct(problem)), HasSubstr("not in parts"));
  EXPECT_FALSE(cublaslt::OwnForm(problem).has_value());
}

}  // namespace
}  // namespace hone
