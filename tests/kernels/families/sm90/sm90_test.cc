#include <algorithm>
#include <set>

#include "hone/v1/plan.pb.h"
#include "kernels/families/registry.h"
#include "kernels/families/sm90/family.h"
#include "kernels/runtime/plan/call.h"
#include "tests/kernels/families/clean_compile.h"
#include "tests/problems.h"

namespace hone {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

Target Hopper() { return TypicalTarget("sm_90a").value(); }

absl::StatusOr<Config> Try(const std::string& knobs,
                           const Problem& problem = TestProblem("4096x4096x4096")) {
  return Complete(problem, Hopper(), ParseConfig("sm90:" + knobs).value());
}

TEST(Sm90, TooManyStagesGiveTheNumbersAndANeighbour) {
  EXPECT_EQ(ErrorOf(Try("tile=128x256x64,stages=9")),
            "9 stages need 442,368 bytes of shared memory; the device has 232,448; try stages=4");
}

TEST(Sm90, EachRuleIsStatedWithALegalNeighbour) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"tile=256x256x64", "256 accumulators"},
      {"tile=192x256x64,consumers=3", "a thread starts with 128"},
      {"tile=128x128x64,consumers=3", "3 consumers cannot share the 128 rows"},
      {"tile=128x128x64,schedule=ping_pong,consumers=1", "ping-pong takes 2"},
      {"tile=64x128x64,schedule=staggered", "only the cooperative schedule takes 1"},
      {"tile=128x128x32,smem_swizzle=128", "spans 64 elements of K"},
      {"tile=128x24x64,cluster=2x1", "multiple of 8 rows"},
      {"tile=64x64x64,cluster=2x2,split_k=4", "make 16 blocks"},
      {"tile=64x64x64,split_k=2,persistence=full", "persistence must be none"},
      {"tile=8x8x64", "reads 7,168 bytes past"},
      {"tile=128x96x64,store_tile=64", "does not divide"},
      {"tile=128x256x64,stages=4,store_buffers=4", "the epilogue and barriers 65,608 more"},
  };
  for (const auto& [knobs, rule] : cases) {
    const std::string error = ErrorOf(Try(knobs));
    ASSERT_THAT(error, AllOf(HasSubstr(rule), HasSubstr("; try "))) << knobs;
    Config repaired = ParseConfig("sm90:" + knobs).value();
    const Config repair = ParseConfig("sm90:" + error.substr(error.find("; try ") + 6)).value();
    for (const auto& [knob, value] : repair.knobs) repaired.Set(knob, value);
    EXPECT_EQ(ErrorOf(Complete(TestProblem("4096x4096x4096"), Hopper(), repaired)), "OK") << error;
  }
}

TEST(Sm90, UnknownKnobsAndValuesListTheKnownOnes) {
  EXPECT_THAT(ErrorOf(Try("stagse=4")), HasSubstr("it has tile, swap_ab, stages"));
  EXPECT_THAT(ErrorOf(Try("stages=99")), EndsWith("it takes 2..16"));
}

TEST(Sm90, RefusesWhatItCannotDoWithTheRule) {
  for (const auto& [fields, rule] :
       {std::pair{"a_dtype: 'f32'", "does not multiply f32"},
        {"a_dtype: 'e4m3' layout: 'rrr'", "only where K is contiguous"},
        {"b_dtype: 's8' scaling: 'group:48'", "a group has 48"},
        {"a_dtype: 's8' epilogue: 'relu'", "would round integer sums"},
        {"groups: 1025", "room for 1024 groups"}}) {
    EXPECT_THAT(ErrorOf(Try("", TestProblem("64x64x64", fields))), HasSubstr(rule));
  }
  EXPECT_THAT(ErrorOf(Try("", TestProblem("64x64x0"))), HasSubstr("K = 0"));
}

TEST(Sm90, SlicesOfKAreWholeRunsAndNeverBatchInvariant) {
  const auto error_of = [](const char* knobs, const char* fields) {
    return ErrorOf(Try(absl::StrCat("schedule=sliced,", knobs), TestProblem("16x64x512", fields)));
  };
  EXPECT_EQ(error_of("tile=64x16x512", "b_dtype: 's8'"), "OK");
  EXPECT_THAT(error_of("tile=64x16x512,consumers=3", "b_dtype: 's8'"), HasSubstr("cannot slice"));
  EXPECT_THAT(error_of("tile=64x16x128", "a_dtype: 'e4m3'"), HasSubstr("cannot slice"));
  EXPECT_THAT(error_of("tile=64x16x512", "b_dtype: 's8' numerics: 'batch-invariant'"),
              HasSubstr("changes the order of sums"));
  EXPECT_THAT(error_of("tile=64x16x512", "a_dtype: 'e4m3' numerics: 'fast'"),
              HasSubstr("is for widened weights and promoted sums"));
}

TEST(Sm90, OnlyFastNumericsLeaveFp8SumsUnpromoted) {
  EXPECT_THAT(ErrorOf(Try("promote=none", TestProblem("64x64x512", "a_dtype: 'e4m3'"))),
              HasSubstr("needs --numerics fast"));
  EXPECT_EQ(
      ErrorOf(Try("promote=none", TestProblem("64x64x512", "a_dtype: 'e4m3' numerics: 'fast'"))),
      "OK");
}

TEST(Sm90, RepacksOnlyTheOperandsThatTmaCannotAddress) {
  const auto scratch_bytes = [](const Problem& problem) {
    const v1::Plan plan = Sm90Family().Plan(problem, Hopper(), Try("", problem).value());
    EXPECT_EQ(ErrorOf(CheckServes(plan, problem)), "OK");
    return Evaluate(plan.scratch_bytes(), CallOf(problem));
  };
  EXPECT_EQ(scratch_bytes(TestProblem("16x32x63", "lda: 64 ldb: 64")), 0);
  EXPECT_EQ(scratch_bytes(TestProblem("16x32x63", "ldb: 64")), 16 * 64 * 2);
  EXPECT_EQ(scratch_bytes(TestProblem("16x32x64", "align: 8")), (16 + 32) * 64 * 2);
}

TEST(Sm90, NeverStagesAStoreThatWouldOverrunARow) {
  const Problem slice = TestProblem("512x777x512", "ldd: 1024");
  EXPECT_EQ(*Try("tile=128x256x64", slice)->Find("store"), "direct");
  EXPECT_THAT(ErrorOf(Try("tile=128x256x64,store=staged", slice)), EndsWith("try store=direct"));

  const Problem whole = TestProblem("512x1024x512");
  const Config staged = Try("tile=128x256x64,store=staged", whole).value();
  EXPECT_THAT(ErrorOf(CheckServes(Sm90Family().Plan(whole, Hopper(), staged), slice)),
              HasSubstr("contiguous dimension of D"));
}

TEST(Sm90, SeedsAreCompleteAndServeTheirProblem) {
  for (const Problem& problem :
       {TestProblem("1x4096x4096"), TestProblem("0x64x64"), TestProblem("1x1x8", "layout: 'rcc'"),
        TestProblem("16x16x8", "batch: 65536"), TestProblem("200x136x72", "layout: 'crc'"),
        TestProblem("512x512x512", "out_dtype: 'f32'")}) {
    const std::vector<Estimate> seeds = RankedSeeds(Sm90Family(), problem, Hopper());
    ASSERT_FALSE(seeds.empty()) << ToString(problem);
    for (const Estimate& seed : {seeds.front(), seeds.back()}) {
      EXPECT_EQ(Complete(problem, Hopper(), seed.config).value(), seed.config);
      EXPECT_EQ(ErrorOf(CheckServes(Sm90Family().Plan(problem, Hopper(), seed.config), problem)),
                "OK");
    }
  }
}

TEST(Sm90, NeighboursStepEachKnobAndInferWhatFollows) {
  std::set<std::string> steps;
  const Config config = Try("tile=128x128x64,swap_ab=0").value();
  for (const Config& step : Neighbours(TestProblem("4096x4096x4096"), Hopper(), config)) {
    EXPECT_NE(step, config);
    steps.insert(ToString(step));
  }
  EXPECT_THAT(steps, Contains(StartsWith("sm90:tile=192x128x64,swap_ab=0,stages=5,consumers=3")));
  EXPECT_THAT(steps, Contains(HasSubstr("tile=128x136x64")));
  EXPECT_THAT(steps, Contains(HasSubstr("schedule=ping_pong")));
  EXPECT_THAT(steps, Contains(HasSubstr("raster_group=16")));
}

TEST(Sm90, OneSourceServesManyShapesAndTileOrders) {
  const auto source = [](const char* shape, const std::string& knobs) {
    const Problem problem = TestProblem(shape);
    return Sm90Family().Source(problem, Hopper(), Try(knobs, problem).value());
  };
  EXPECT_EQ(source("4096x4096x4096", "tile=128x256x64,swap_ab=0"),
            source("777x1024x72", "tile=128x256x64,swap_ab=0,raster_group=2,persistence=none"));
}

TEST(Sm90, ExplainsItsLayouts) {
  const Problem problem = TestProblem("4096x4096x4096", "layout: 'rrr'");
  const Config config = Try("tile=128x256x64,swap_ab=0,cluster=2x1", problem).value();
  EXPECT_THAT(Sm90Family().Explain(problem, Hopper(), config),
              AllOf(HasSubstr("K-major, 128-byte swizzle"), HasSubstr("N-major, 128-byte swizzle"),
                    HasSubstr("64 of N x 32 of K, 4 for each stage, multicast to 2 blocks"),
                    HasSubstr("LBO 8192, SBO 1024"), HasSubstr("bank conflicts  none"),
                    HasSubstr("229,448 of 232,448")));
}

TEST(Sm90, TheBestEstimateForEachTypeCompilesWithoutSpills) {
  if (CompilerVersion("sm_90a").empty()) GTEST_SKIP() << "no CUDA toolkit";
  for (const auto& [shape, fields] :
       {std::pair{"4096x4096x4096", "a_dtype: 'e4m3' scaling: 'block'"},
        {"4096x4096x4096", "a_dtype: 's8'"},
        {"16x4096x4096", "b_dtype: 's4' scaling: 'group:128' zero_points: 'on'"},
        {"4096x1536x2048", "groups: 128 gather: 512 scatter: 'on'"}}) {
    const Problem problem = TestProblem(shape, fields);
    ExpectCleanCompile(problem, Hopper(), RankedSeeds(Sm90Family(), problem, Hopper())[0].config);
  }
}

Target WithMemory(int gib) {
  Target target = Hopper();
  target.memory_gib = gib;
  return target;
}

TEST(Sm90, IdleSmsCostAStreamOfWeightsMoreUnderFasterMemory) {
  // These leave 20 and 4 of the 132 SMs idle, in both of their two waves.
  const auto cost = [](const Target& target) {
    const auto time_us = [&target](const char* text) {
      const Problem problem = TestProblem("64x28672x4096");
      const Config config = Complete(problem, target, ParseConfig(text).value()).value();
      return Sm90Family().EstimateUs(problem, target, config);
    };
    return time_us("sm90:tile=64x128x128,swap_ab=0,blocks_per_sm=1") /
           time_us("sm90:tile=64x112x128,swap_ab=0,blocks_per_sm=1");
  };
  EXPECT_GT(cost(WithMemory(80)), 1);
  EXPECT_GT(cost(WithMemory(144)), cost(WithMemory(80)) + 0.01);
}

TEST(Sm90, OnlyHbm3StreamsWeightsInLongFills) {
  const auto fill = [](const char* shape, int gib) {
    const Config first = RankedSeeds(Sm90Family(), TestProblem(shape), WithMemory(gib))[0].config;
    return *first.Find("l2_promotion");
  };
  EXPECT_EQ(fill("8x4096x4096", 80), "256");
  EXPECT_EQ(fill("8x4096x4096", 144), "128");
  EXPECT_EQ(fill("4096x4096x4096", 80), "128");
}

TEST(Sm90, RowSumsCostMoreInAWideSwappedTile) {
  const auto extra_us = [](const char* text) {
    const auto time_us = [text](const char* fields) {
      const Problem problem = TestProblem("4096x6144x4096", fields);
      const Config config = Complete(problem, Hopper(), ParseConfig(text).value()).value();
      return Sm90Family().EstimateUs(problem, Hopper(), config);
    };
    return time_us("epilogue: 'D = acc * sum(s[m,k/128])'") - time_us("epilogue: 'D = acc * s[m]'");
  };
  EXPECT_LT(extra_us("sm90:tile=128x256x64,swap_ab=0"), 10);
  // Each warp adds up a quarter of the tile's rows. All of them would take four times as long.
  EXPECT_NEAR(extra_us("sm90:tile=128x256x64,swap_ab=1"), 10, 2);
}

TEST(Sm90, ANormAndAGateFitTheBestTileOfFp8) {
  if (CompilerVersion("sm_90a").empty()) GTEST_SKIP() << "no CUDA toolkit";
  const Problem problem =
      TestProblem("4096x28672x4096",
                  "a_dtype: 'e4m3' scaling: 'block' epilogue: 'r = rsqrt(sum(s[m,k/64])); "
                  "D = silu(acc.lo * r) * (acc.hi * r)'");
  const Config config = ParseConfig("sm90:tile=256x128x128,swap_ab=0").value();
  ExpectCleanCompile(problem, Hopper(), Complete(problem, Hopper(), config).value());
}

TEST(Sm90, TheTightestConfigsCompileWithoutSpills) {
  if (CompilerVersion("sm_90a").empty()) GTEST_SKIP() << "no CUDA toolkit";
  const Problem problem = TestProblem("4096x4096x4096");
  for (const char* knobs :
       {"tile=128x256x64,cluster=2x1", "tile=256x208x64", "tile=128x192x64,schedule=ping_pong",
        "tile=192x192x64,schedule=staggered,swap_ab=1", "tile=16x32x256,swap_ab=0",
        "tile=64x8x128,split_k=8,blocks_per_sm=2", "tile=128x256x64,store=direct,mma_depth=1"}) {
    ExpectCleanCompile(problem, Hopper(), Try(knobs).value());
  }
}

}  // namespace
}  // namespace hone
