#include "absl/strings/str_split.h"
#include "kernels/epilogue/generator.h"
#include "kernels/epilogue/presets.h"
#include "kernels/runtime/drivers/host_cpu.h"
#include "support/arithmetic.h"
#include "support/files.h"
#include "tests/problems.h"
#include "tests/rig/random_epilogue.h"
#include "tests/rig/rig.h"

namespace hone::epilogue {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string Repeat(absl::string_view text, int count) {
  std::string all;
  while (count-- > 0) absl::StrAppend(&all, text);
  return all;
}

std::vector<std::string> TensorsOf(const Problem& problem) {
  std::vector<std::string> tensors;
  for (const OperandSpec& each : OperandsOf(problem)) {
    tensors.push_back(absl::StrCat(each.name, " ", each.batch, "x", each.matrix.rows, "x",
                                   each.matrix.columns, " ", Name(each.matrix.type)));
  }
  return tensors;
}

TEST(EpilogueText, AMistakeGetsItsPlaceAndAHint) {
  const std::pair<const char*, const char*> cases[] = {
      {"D = gleu(acc)", "line 1, column 5: unknown function \"gleu\"; did you mean gelu?"},
      {"z = acc\nD = z + bias",
       "line 2, column 9: unknown name \"bias\"; an input needs indices: bias[n]"},
      {"z = acc", "nothing is assigned to D"},
      {"D = acc; D = 2 * acc", "column 10: D is assigned twice"},
      {"D = x[m] + x[n]", "x[n] disagrees with x[m]"},
      {"D = acc + acc.lo", "acc.lo does not go with acc"},
      {"D = acc.lo * acc.odd", "acc.odd does not go with acc.lo"},
      {"s[m] = sum(acc); D = acc / s[m]", "not known until the whole product is"},
      {"s[m] = acc; D = acc", "needs a reduction"},
      {"D = max(acc, 0)", "write maximum(a, b)"},
      {"D = acc ** 2", "multiply instead"},
      {"D = (acc", "expected \")\""},
      {"D = acc ^ 2", "multiply instead"},
      {"D = acc % 2", "% takes n alone and a width"},
      {"D = 2 * n % 8", "% takes n alone and a width"},
      {"D = n % 0.5", "expected a width after %"},
      {"n = acc; D = n % 8", "gives n another meaning"},
      {"D = acc[n]", "acc takes no indices but a partner's"},
      {"D = acc[n^8%16]", "acc takes no indices but a partner's"},
      {"D = acc[n^3]", "a power of two from 1 to 128"},
      {"D = acc[n^8] + g[n^16]", "n^16 does not go with n^8"},
      {"D = acc.lo + g[n^16]", "a partner does not go with .lo"},
      {"D = x[m,n^8]", "x has no partner"},
      {"D = g[n%8^8]", "^ comes once and first"},
      {"D = g[m%8]", "only n takes %"},
      {"D = g[n%8] + g[n]", "g[n] disagrees with g[n%8]"},
      {"g[n^8]: f32; D = g[n^8]", "a partner can only be read"},
      {"D = acc; x[m,n%8] = acc", "only an input has an index with %"},
      {"D = acc; x[m,k/8] = sum(acc)", "only an input has blocks of k"},
      {"D = s[m,k/16]", "write sum(s[m,k/16])"},
      {"D = sum(s[m,k/16] * 2)", "write sum(s[m,k/16])"},
      {"D = sum(s[m,k])", "expected the width of k's blocks"},
      {"D = sum(s[k/16,m])", "cannot have these indices"},
      {"D = sum(s[m,k/16]) + s[m]", "s[m] disagrees with s[m,k/16]"},
      {"swigly", "did you mean swiglu?"},
  };
  for (const auto& [text, error] : cases) EXPECT_THAT(ErrorOf(Parse(text)), HasSubstr(error));
}

TEST(EpilogueText, LimitsAreStated) {
  EXPECT_THAT(ErrorOf(Parse("D = " + Repeat("(", 1000) + "acc")), HasSubstr("limit is 64 levels"));
  EXPECT_THAT(ErrorOf(Parse("D = " + Repeat("-", 60000) + "acc")), HasSubstr("limit is 1,024"));
  EXPECT_THAT(ErrorOf(Parse(Repeat(" ", 1 << 20))), HasSubstr("limit is 65,536"));
  EXPECT_THAT(ErrorOf(Parse("D = acc" + Repeat(" + acc", 300))), HasSubstr("limit is 256"));
  std::string text = "D = acc";
  for (int i = 0; i < 16; ++i) absl::StrAppend(&text, " + x", i, "[n]");
  EXPECT_EQ(ErrorOf(Parse(text)), "OK");
  EXPECT_THAT(ErrorOf(Parse(text + " + y[n]")), HasSubstr("limit is 16 besides D"));
}

TEST(EpilogueText, SpacingCommentsAndTemporariesMakeNoDifference) {
  EXPECT_EQ(Parse("z=acc+bias[n];D=relu(z)").value(),
            Parse("# bias first\r\n  y = (acc + bias[ n ])  \r\n\r\nD = relu(y) # done").value());
  EXPECT_EQ(Parse("Bias_GELU").value(), Parse("D = gelu(acc + bias[n])").value());
  EXPECT_NE(Parse("D = acc + bias[n]")->text, Parse("D = acc + bias[m]")->text);
  EXPECT_EQ(Parse("t = acc; D = t")->text, "");
}

TEST(EpilogueText, ATextsOwnNKeepsItsMeaning) {
  EXPECT_EQ(Parse("n = acc + 1; D = n * n")->text, "t1 = acc + 1; D = t1 * t1");
  EXPECT_EQ(Parse("D = acc + n[n]")->text, "D = acc + n[n]");
  const Graph graph = Parse("n[m,n] = acc; D = n").value();
  EXPECT_EQ(graph.text, "n[m,n] = acc; D = n");
  EXPECT_FALSE(graph.Uses(Op::kColumn));
  EXPECT_THAT(ErrorOf(Parse("D = n + n[m]")), HasSubstr("unknown name"));
}

TEST(EpilogueText, ColumnsAndRowSumsHaveOneSpelling) {
  EXPECT_EQ(
      Parse("r=sum(s[b,m,k/16]);s[m,k/16]:f16;D=acc[n ^ 64]*g[n^64 % 128]*g[n%128]*r*((n)%128)-n%2")
          ->text,
      "s[m,k/16]: f16; t1 = sum(s[m,k/16]); "
      "D = acc[n^64] * g[n^64%128] * g[n%128] * t1 * (n % 128) - n % 2");
}

TEST(EpilogueText, PeriodsAndRowSumsSetTheirTensors) {
  const Problem problem = TestProblem(
      "4x256x100", "batch: 3 epilogue: 'D = acc[n^64] * g[n^64%48] + C[m,n%128] * sum(s[m,k/16])'");
  EXPECT_THAT(TensorsOf(problem),
              testing::ElementsAre("A 3x4x100 bf16", "B 3x100x256 bf16", "D 3x4x256 bf16",
                                   "g 1x1x48 bf16", "C 3x4x128 bf16", "s 3x4x7 f32"));
  EXPECT_THAT(ErrorOf(TryProblem("4x192x8", "epilogue: 'D = acc[n^64]'")),
              HasSubstr("192 is not a multiple of 128"));
  EXPECT_THAT(
      ErrorOf(TryProblem("4x8x8", "numerics: 'batch-invariant' epilogue: 'D = sum(s[m,k/2])'")),
      HasSubstr("cannot be batch-invariant"));
}

TEST(EpilogueText, NoNameReachesTheCompiler) {
  const Graph graph = Parse("class = acc + zebra[n]; int[m,n] = class; D = int").value();
  EXPECT_THAT(GenerateSource(graph), AllOf(Not(HasSubstr("zebra")), Not(HasSubstr("class"))));
}

TEST(EpilogueText, TheCanonicalTextGivesTheSameGraph) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    const std::string text = test::RandomEpilogue(seed);
    const absl::StatusOr<Graph> graph = Parse(text);
    ASSERT_EQ(ErrorOf(graph), "OK") << text;
    EXPECT_TRUE(Parse(graph->text, {.d_type = graph->tensors[0].port.type}).value() == *graph)
        << text;
  }
}

TEST(EpilogueText, SetsTheProblemsTensors) {
  const Problem problem = TestProblem(
      "4x512x8",
      "batch: 3 epilogue: 'z = acc.lo * w.hi[n]; s[m,n/128] = max(z); D: e4m3 = z / s + t[b]'");
  EXPECT_THAT(TensorsOf(problem),
              testing::ElementsAre("A 3x4x8 bf16", "B 3x8x512 bf16", "D 3x4x256 e4m3",
                                   "w 1x1x512 bf16", "s 3x4x2 f32", "t 3x1x1 f32"));
  EXPECT_EQ(ProblemFromProto(ToProto(problem)).value(), problem);
  EXPECT_THAT(ErrorOf(TryProblem("4x7x8", "epilogue: 'swiglu'")), HasSubstr("7 is odd"));
  EXPECT_THAT(ErrorOf(TryProblem("4x8x8", "out_dtype: 'f16' epilogue: 'D: f32 = acc'")),
              HasSubstr("drop one of the two"));
}

Problem ProblemWith(absl::string_view text) {
  v1::Problem message = ToProto(TestProblem("20x264x24"));
  message.clear_out_dtype();
  message.clear_ldd();
  message.set_epilogue(std::string(text));
  message.set_n(RoundUp(message.n(), std::max(2 * Parse(text)->partner, 1)));
  return ProblemFromProto(message).value();
}

TEST(EpiloguePresets, EachHasAKernelOnEveryDevice) {
  for (const Preset& preset : Presets()) {
    for (const char* arch : {"sm_86", "sm_90a", "x86-64"}) {
      EXPECT_EQ(ErrorOf(BestEstimate(ProblemWith(preset.name), TypicalTarget(arch).value())), "OK")
          << preset.name;
    }
  }
}

TEST(EpilogueManual, EveryExampleCompilesAndRuns) {
  const std::string manual = ReadFile(HONE_SOURCE_DIR "/docs/epilogues.md", 1 << 20).value();
  const std::vector<absl::string_view> pieces = absl::StrSplit(manual, "```epilogue\n");
  ASSERT_GT(pieces.size(), 5);
  test::Rig rig = test::Rig::On(OpenCpuTestbed(), TypicalTarget(HostArch()).value());
  for (const absl::string_view piece : std::span(pieces).subspan(1)) {
    const absl::string_view text = piece.substr(0, piece.find("```"));
    ASSERT_EQ(ErrorOf(Parse(text)), "OK") << text;
    EXPECT_EQ(rig.Check({ProblemWith(text), {"cpu"}}).fault, "") << text;
  }
}

}  // namespace
}  // namespace hone::epilogue
