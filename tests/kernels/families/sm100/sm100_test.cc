#include <set>

#include "tests/kernels/families/clean_compile.h"

namespace hone {
namespace {

using testing::AllOf;
using testing::HasSubstr;

Target Blackwell(const char* arch = "sm_100a") { return TypicalTarget(arch).value(); }

Problem Large(const std::string& fields) { return TestProblem("4096x4096x4096", fields); }

absl::StatusOr<Config> Try(const std::string& fields, const std::string& knobs) {
  return Complete(Large(fields), Blackwell(), ParseConfig("sm100:" + knobs).value());
}

TEST(Sm100, EachRuleIsStatedWithALegalNeighbour) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"", "tile=128x256x64,accumulators=4", "takes 1,024 columns of tensor memory; it has 512"},
      {"", "tile=128x256x64,cluster=1x1,stages=9", "9 stages need 442,368 bytes"},
      {"", "tile=64x128x64,cluster=2x1", "must have 128 rows"},
      {"", "tile=64x128x64,sum_load=32x32b", "reads 32 lanes"},
      {"", "tile=128x24x64", "a multiple of 16, not 24"},
      {"", "tile=128x48x64,cluster=2x1", "a multiple of 32, not 48"},
      {"", "tile=128x128x32,smem_swizzle=128", "wider than the tile's 64 bytes"},
      {"a_dtype: 's8'", "tile=64x24x128", "an instruction on s8"},
      {"a_dtype: 'e4m3' layout: 'rrr'", "tile=64x24x128,swap_ab=0", "come 16 at a time"},
      {"a_dtype: 'e4m3' scaling: 'block'", "tile=128x256x128", "256 sums"},
      {"a_dtype: 'e4m3' scaling: 'block'", "tile=128x128x128,swap_ab=1", "swap_ab must be 0"},
      {"b_dtype: 's4'", "tile=128x64x64,swap_ab=0", "swap_ab must be 1"},
      {"b_dtype: 's4'", "tile=128x160x256,accumulators=2", "and the widened weights 256 more"},
      {"a_dtype: 'mxfp8'", "tile=64x128x128", "no other height"},
      {"a_dtype: 'mxfp8'", "tile=128x192x128", "a multiple of 128"},
      {"a_dtype: 'mxfp8'", "tile=128x128x64", "has 128 to 512 of K"},
      {"a_dtype: 'nvfp4'", "tile=128x128x512", "has 64 to 256 of K"},
      {"a_dtype: 'mxfp4'", "tile=128x256x256,accumulators=2", "and the scales of the stages"},
      {"groups: 8 gather: 99", "tile=128x128x64,smem_swizzle=none", "four gathered rows"},
  };
  for (const auto& [fields, knobs, rule] : cases) {
    const std::string error = ErrorOf(Try(fields, knobs));
    ASSERT_THAT(error, AllOf(HasSubstr(rule), HasSubstr("; try "))) << knobs;
    const std::string advice = error.substr(error.find("; try ") + 6);
    Config repaired = ParseConfig("sm100:" + knobs).value();
    const Config repair =
        ParseConfig(advice.starts_with("sm100") ? advice : "sm100:" + advice).value();
    for (const auto& [knob, value] : repair.knobs) repaired.Set(knob, value);
    EXPECT_EQ(ErrorOf(Complete(Large(fields), Blackwell(), repaired)), "OK") << error;
  }
}

TEST(Sm100, AnotherFamilyTakesWhatItRefuses) {
  for (const auto& [arch, fields, rule] :
       {std::tuple{"sm_100a", "a_dtype: 'f64'", "does not multiply f64"},
        {"sm_103a", "a_dtype: 's8'", "sm_103a has no tcgen05 instruction for s8"},
        {"sm_100a", "a_dtype: 'nvfp4' align: 4", "needs the scales at a multiple of 16"},
        {"sm_100a", "numerics: 'batch-invariant'", "the same bits"},
        {"sm_120", "a_dtype: 'mxfp4'", "does not run on sm_120"}}) {
    EXPECT_THAT(ErrorOf(Complete(Large(fields), Blackwell(arch), {"sm100"})), HasSubstr(rule));
    EXPECT_EQ(ErrorOf(BestEstimate(Large(fields), Blackwell(arch))), "OK");
  }
}

TEST(Sm100, ExplainsWithThePublishedCheckValues) {
  const auto explain = [](const char* fields, const char* tile) {
    return (*FindFamily("sm100"))
        ->Explain(Large(fields), Blackwell(),
                  Try(fields, absl::StrCat("cluster=1x1,swap_ab=0,stages=3,tile=", tile)).value());
  };
  EXPECT_THAT(explain("", "128x256x64"),
              AllOf(HasSubstr("0x08400490"), HasSubstr("0x4000404000010000"),
                    HasSubstr("0 to 511: 2 x 256"), HasSubstr("16x256b.x4")));
  EXPECT_THAT(explain("a_dtype: 'mxfp8'", "128x256x128"),
              AllOf(HasSubstr("0x08c00000"), HasSubstr("256 to 291: 3 x 12")));
  EXPECT_THAT(explain("a_dtype: 'nvfp4'", "128x256x256"), HasSubstr("0x08400480"));
  EXPECT_THAT(explain("a_dtype: 'tf32' layout: 'crr'", "128x256x32"),
              AllOf(HasSubstr("of 32-byte pieces"), HasSubstr("SBO 512")));
}

class Sm100Compile : public testing::TestWithParam<int> {
 protected:
  static constexpr int kShards = 2;

  void SetUp() override {
    if (CompilerVersion("sm_100a").empty()) GTEST_SKIP() << "This build has no CUDA toolkit.";
  }
};

TEST_P(Sm100Compile, TheBestEstimateOfEachTypeHasItsKindAndNoSpills) {
  const std::vector<std::array<const char*, 3>> cases = {
      {"sm_100a", "", "f16"},
      {"sm_100a", "a_dtype: 'f16' groups: 8 gather: 999 scatter: 'on'", "f16"},
      {"sm_100a", "a_dtype: 'tf32'", "tf32"},
      {"sm_100a", "a_dtype: 's8'", "i8"},
      {"sm_100a", "a_dtype: 'e5m2' b_dtype: 'e4m3' scaling: 'row' epilogue: 'swiglu'", "f8f6f4"},
      {"sm_100a", "a_dtype: 'e4m3' scaling: 'block'", "f8f6f4"},
      {"sm_100a", "b_dtype: 's4' scaling: 'group:128' zero_points: 'on'", "f16"},
      {"sm_100a", "b_dtype: 'e4m3' scaling: 'row'", "f16"},
      {"sm_100a", "a_dtype: 'mxfp8'", "mxf8f6f4.block_scale"},
      {"sm_100a", "a_dtype: 'mxfp4' groups: 8", "mxf4.block_scale"},
      {"sm_100a", "a_dtype: 'nvfp4'", "mxf4nvf4.block_scale"},
      {"sm_103a", "a_dtype: 'nvfp4' epilogue: 'amax'", "mxf4nvf4.block_scale"},
  };
  for (size_t i = GetParam(); i < cases.size(); i += kShards) {
    const auto [arch, fields, kind] = cases[i];
    const Config best = BestEstimate(Large(fields), Blackwell(arch)).value();
    EXPECT_EQ(best.family, "sm100") << fields;
    std::string ptx;
    ExpectCleanCompile(Large(fields), Blackwell(arch), best, &ptx);
    EXPECT_THAT(ptx, testing::ContainsRegex(
                         absl::StrCat("tcgen05.mma.cta_group::[12].kind::", kind, "[ .]")))
        << fields;
  }
}

// Each number of a tile counts on its own.
std::set<std::string> PartsOf(const std::string& knob, const std::string& value) {
  if (knob != "tile") return {knob + "=" + value};
  std::set<std::string> parts;
  for (const int number : Numbers(value))
    parts.insert(absl::StrCat("tile ", parts.size(), "=", number));
  return parts;
}

// Each knob in turn takes the legal value that has the most of `unused`.
Config UsingMost(const std::vector<Knob>& knobs, const std::set<std::string>& unused) {
  Config config = {"sm100"};
  for (const Knob& knob : knobs) {
    Config trial = config;
    ptrdiff_t most = 0;
    for (const std::string& value : knob.values) {
      trial.Set(knob.name, value);
      const ptrdiff_t count =
          std::ranges::count_if(PartsOf(knob.name, value),
                                [&](const std::string& part) { return unused.contains(part); });
      if (count <= most || !(*FindFamily("sm100"))->Resolve(Large(""), Blackwell(), trial).ok())
        continue;
      config = trial;
      most = count;
    }
  }
  return Complete(Large(""), Blackwell(), config).value();
}

TEST_P(Sm100Compile, EveryValueOfEveryKnob) {
  const Family& family = **FindFamily("sm100");
  const std::vector<Knob> knobs = family.Knobs(Large(""), Blackwell());
  std::set<std::string> unused;
  for (const Knob& knob : knobs) {
    for (const std::string& value : knob.values) unused.merge(PartsOf(knob.name, value));
  }
  for (int turn = 0; !unused.empty(); ++turn) {
    ASSERT_LT(turn, 24) << *unused.begin();
    const Config config = UsingMost(knobs, unused);
    for (const auto& [knob, value] : config.knobs) {
      for (const std::string& part : PartsOf(knob, value)) unused.erase(part);
    }
    if (turn % kShards != GetParam()) continue;
    worker::CompileRequest request;
    request.set_arch("sm_100a");
    request.set_source(family.Source(Large(""), Blackwell(), config));
    const worker::CompileReply reply = Compile(request).value();
    EXPECT_TRUE(reply.binary().starts_with("\177ELF")) << ToString(config) << reply.errors();
  }
}

INSTANTIATE_TEST_SUITE_P(, Sm100Compile, testing::Range(0, 2));

}  // namespace
}  // namespace hone
