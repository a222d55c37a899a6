#include "kernels/problem/moe.h"

#include <cmath>
#include <set>

#include "kernels/families/registry.h"
#include "kernels/problem/routing.h"
#include "kernels/runtime/plan/call.h"
#include "tests/kernels/families/clean_compile.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kQwen = "groups: 128 topk: 8 epilogue: 'swiglu' ";

TEST(Moe, HasBothWeightsAndTheRoutingAsOperands) {
  const Problem layer =
      TestProblem("5x256x512",
                  "b_dtype: 'u4' scaling: 'group:64' zero_points: 'on' groups: 3 "
                  "topk: 2 down_bias: 'on' epilogue: 'D = acc.lo * g[b,n] * acc.hi'");
  std::vector<std::string> operands;
  for (const auto& [name, matrix, batch, align_bytes, is_output, is_tiled] : OperandsOf(layer))
    operands.push_back(absl::StrCat(name, " ", batch, "x", matrix.rows, "x", matrix.columns));
  EXPECT_THAT(operands, ElementsAre("A 1x5x512", "B 3x256x256", "D 1x5x512", "g 3x1x128",
                                    "b_scale 3x8x256", "b_zero 3x8x128", "down 3x64x512",
                                    "down_bias 3x1x512", "down_scale 3x2x512", "down_zero 3x2x256",
                                    "topk_ids 1x5x2", "topk_weights 1x5x2"));
}

TEST(Moe, RefusesWhatNoLayerIs) {
  const std::pair<const char*, const char*> cases[] = {
      {"topk: 2", "topk: it needs groups"},
      {"groups: 4 all_groups: 8", "all_groups: it needs topk"},
      {"groups: 4 down_bias: 'on'", "down_bias: it needs topk"},
      {"groups: 4 topk: 257", "topk: 257 is too many"},
      {"groups: 4 topk: 2 all_groups: 3", "all_groups: 3 will not do"},
      {"groups: 4 topk: 2 gather: 9", "gather: a layer of experts finds its own rows"},
      {"groups: 4 topk: 2 a_dtype: 'e4m3'", "a_dtype: a layer of experts takes"},
      {"groups: 4 topk: 2 out_dtype: 'f32'", "out_dtype: a layer of experts keeps"},
      {"groups: 4 topk: 2 b_dtype: 'e4m3' scaling: 'tensor' quantise: 'on'", "quantise: a layer"},
      {"groups: 4 topk: 2 epilogue: 'residual'", "epilogue: in a layer of experts it is the act"},
      {"groups: 4 topk: 2 epilogue: 'amax'", "epilogue: in a layer of experts it is the act"},
      {"groups: 4 topk: 2 epilogue: 'D = acc * down[n]'", "epilogue: down is a name of the layer"},
      {"groups: 4 topk: 2 b_dtype: 's4' interleaved: 'on' epilogue: 'swiglu'",
       "the product with down: k: 48 is not a multiple"},
      {"groups: 4 topk: 2 ldd: 63", "ldd: 63 is less than the 64"}};
  for (const auto& [fields, error] : cases)
    EXPECT_THAT(ErrorOf(TryProblem("8x96x64", fields)), StartsWith(error)) << fields;
  EXPECT_THAT(ErrorOf(TryProblem("2147483647x8x8", "groups: 4 topk: 2")), StartsWith("m: M times"));
}

TEST(Moe, IsTimedOnDifferentExpertsForEachToken) {
  const Problem layer = TestProblem("16x1536x2048", kQwen);
  const std::vector<int32_t> ids = StatedIds(layer);
  for (auto first = ids.begin(); first != ids.end(); first += 8)
    EXPECT_EQ(std::set(first, first + 8).size(), 8);
  const auto used = std::ssize(std::set(ids.begin(), ids.end()));
  EXPECT_EQ(UsedMatrices(layer), used);
  EXPECT_NEAR(TrafficBytes(layer), static_cast<double>(used) * 3 * 768 * 2048 * 2, 1 << 18);
  EXPECT_EQ(Flops(layer), 2.0 * 128 * 3 * 768 * 2048);
}

TEST(Moe, ARankIsTimedOnItsShareOfThePairs) {
  const std::string fields = "groups: 32 all_groups: 256 topk: 8";
  const Problem layer = TestProblem("10000x64x64", fields);
  EXPECT_NEAR(StatedEnds(layer).back(), 10000, 500);
  EXPECT_EQ(StatedEnds(layer).back(), RoutingOfIds(layer, StatedIds(layer)).ends.back());
  EXPECT_EQ(StatedEnds(TestProblem("1x64x64", "groups: 1 all_groups: 9999 topk: 1")).back(), 1);
}

TEST(Moe, TheBusiestExpertInTuningHasMoreRowsThanInMostRoutings) {
  // Each of these experts gets a quarter of the tokens, with a deviation of sqrt(3 * tokens) / 4.
  for (const int tokens : {32, 64, 96, 128, 192, 256, 512}) {
    const Problem layer = WithM(TestProblem("1x64x64", "groups: 8 topk: 2"), tokens);
    EXPECT_NEAR((StatedEnds(layer).front() - tokens / 4.0) / (std::sqrt(3 * tokens) / 4), 2.8, 1)
        << tokens;
  }
}

TEST(Moe, APlanServesAnyTokensButOneTopk) {
  const Target hopper = TypicalTarget("sm_90a").value();
  const std::string fp8 =
      "b_dtype: 'e4m3' scaling: 'row' quantise: 'on' epilogue: 'swiglu' groups: 8 ";
  const Problem layer = TestProblem("16x512x256", fp8 + "topk: 2");
  const Family& family = **FindFamily("sm90");
  for (const Estimate& seed : RankedSeeds(family, layer, hopper)) {
    const v1::Plan plan = family.Plan(layer, hopper, seed.config);
    for (const int m : {1, 7, 16, 5001})
      ASSERT_EQ(ErrorOf(CheckServes(plan, WithM(layer, m))), "OK") << ToString(seed.config);
    ASSERT_THAT(ErrorOf(CheckServes(plan, TestProblem("16x512x256", fp8 + "topk: 3"))),
                HasSubstr("topk is 2"));
  }
}

TEST(Moe, AnErrorNamesTheProduct) {
  const Target hopper = TypicalTarget("sm_90a").value();
  const Problem layer = TestProblem("1x1536x2048", kQwen);
  EXPECT_THAT(ErrorOf(Complete(layer, hopper, ParseConfig("sm90:up.head_start=b").value())),
              HasSubstr("up.head_start cannot be"));
  EXPECT_THAT(ErrorOf(Complete(layer, hopper, ParseConfig("sm90:down.split_tail=2").value())),
              StartsWith("down: split_tail needs"));
  EXPECT_EQ(*BestEstimate(layer, hopper).value().Find("down.head_start"), "b");
}

TEST(Moe, CompilesForEachArchitecture) {
  if (CompilerVersion("sm_90a").empty()) GTEST_SKIP() << "no CUDA toolkit";
  const std::pair<const char*, const char*> cases[] = {
      {"sm_80", "b_dtype: 'mxfp4' down_bias: 'on'"},
      {"sm_89", "b_dtype: 'e4m3' scaling: 'block' quantise: 'on'"},
      {"sm_90a", ""},
      {"sm_100a", ""},
      {"sm_120", "b_dtype: 'u4' scaling: 'group:128' scale_dtype: 'bf16'"}};
  for (const auto& [arch, fields] : cases) {
    const Target target = TypicalTarget(arch).value();
    const Problem layer = TestProblem("256x1536x2048", absl::StrCat(kQwen, fields));
    ExpectCleanCompile(layer, target, BestEstimate(layer, target).value());
  }
}

}  // namespace
}  // namespace hone
