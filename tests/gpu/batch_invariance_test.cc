#include <cmath>

#include "tests/gpu/on_gpu.h"
#include "tests/problems.h"
#include "tests/rig/hand_call.h"

namespace hone::test {
namespace {

using BatchInvariance = OnGpu;

// D is f32, so that any change in the order of a sum shows.
TEST_P(BatchInvariance, ARowHasTheSameBitsAtEveryM) {
  const bool real = std::get<0>(GetParam());
  const int n = real ? 2048 : 24;
  const int k = real ? 2048 : 200;
  const auto wave = [](int64_t row, int64_t column) {
    return std::sin(static_cast<double>(row * 7919 + column * column));
  };
  const HandCall hand = {
      .inputs = {{"A", wave}, {"B", wave}, {"bias", wave}}, .alpha = 0.3, .beta = 0.7};
  std::vector<double> first;
  for (const auto& [m, config] : std::map<int, const char*>{{1, "sm90:tile=64x8x256,swap_ab=1"},
                                                            {2, "sm90:tile=8x64x128,swap_ab=0"},
                                                            {17, "sm90"},
                                                            {128, "sm90:tile=128x40x32"},
                                                            {257, "sm90:schedule=ping_pong"},
                                                            {1024, "sm90"}}) {
    const Problem problem =
        TestProblem(absl::StrCat(m, "x", n, "x", k),
                    "numerics: 'batch-invariant' out_dtype: 'f32' epilogue: 'D = "
                    "gelu(alpha * acc + beta * bias[n])'");
    std::vector<double> row =
        RunByHand(rig(), {problem, ParseConfig(config).value()}, hand).value()["D"];
    row.resize(n);
    if (first.empty()) first = row;
    EXPECT_TRUE(row == first) << "M = " << m;
  }
}

HONE_RUN_ON_GPUS(BatchInvariance, 1);

TEST(BatchInvariantProblem, HasOneFamilyAndNoSplit) {
  const Problem problem = TestProblem("16x64x4096", "numerics: 'batch-invariant'");
  for (const Family* family : AllFamilies()) {
    EXPECT_EQ(CheckMayServe(*family, problem, SmallHopper()).ok(), family->name() == "sm90");
  }
  for (const char* config : {"sm90:split_k=2", "sm90:split_tail=2"}) {
    EXPECT_THAT(
        std::string(
            Complete(problem, SmallHopper(), ParseConfig(config).value()).status().message()),
        testing::HasSubstr("batch-invariant"));
  }
}

}  // namespace
}  // namespace hone::test
