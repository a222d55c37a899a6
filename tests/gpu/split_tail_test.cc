#include "tests/gpu/on_gpu.h"
#include "tests/problems.h"

namespace hone::test {
namespace {

class SplitTail : public OnGpu {
 protected:
  void ExpectSplitIsRight(const Problem& problem, const std::string& knobs, int cores,
                          const std::string& last_wave) {
    const Case each = {problem, ParseConfig("sm90:" + knobs).value(), cores};
    Target target = SmallHopper();
    target.cores = cores;
    const Config config = Complete(problem, target, each.config).value();
    EXPECT_THAT((*FindFamily("sm90"))->Explain(problem, target, config),
                testing::HasSubstr(last_wave));
    ExpectRight(each);
  }
};

TEST_P(SplitTail, OneBinaryServesEveryTail) {
  const std::string knobs = "tile=64x32x32,swap_ab=0,stages=3,split_tail=128";
  ExpectSplitIsRight(TestProblem("60x30x1190"), knobs, 40, "1 cluster tile, each in 38 parts");
  ExpectSplitIsRight(TestProblem("130x94x200"), knobs, 7, "2 cluster tiles, each in 3 parts");
  ExpectSplitIsRight(TestProblem("130x94x200"), knobs, 8, "1 cluster tile, each in 7 parts");
  for (const int cores : {3, 5}) {  // No tile is left over, or too many for two parts.
    ExpectRight({TestProblem("130x94x200"), ParseConfig("sm90:" + knobs).value(), cores});
  }
}

TEST_P(SplitTail, WithEachKindOfEpilogue) {
  const auto with = [](const char* epilogue) {
    return TestProblem("144x96x520", absl::StrCat("epilogue: '", epilogue, "'"));
  };
  ExpectSplitIsRight(with("D = relu(acc * scale[m] + bias[n]) + C[m,n]; r[m] = sum(D); "
                          "c[n] = max(D); all[] = sum(D * D)"),
                     "tile=128x32x64,swap_ab=0,cluster=1x2,split_tail=4", 6, "in 3 parts");
  ExpectSplitIsRight(
      with("z = relu(acc.lo) * acc.hi; s[m,n/8] = max(abs(z)); D: e4m3 = z * 448 / (s + 1)"),
      "tile=256x32x32,swap_ab=0,split_tail=8", 24, "in 6 parts");
  ExpectSplitIsRight(with("D = acc; most[] = max(acc)"),
                     "tile=64x48x64,swap_ab=1,split_tail=2,reduce=atomic", 12, "in 2 parts");
}

TEST_P(SplitTail, WithScalesAndIntegerSums) {
  for (const char* fields : {"a_dtype: 'e4m3' scaling: 'block' epilogue: 'bias'", "a_dtype: 's8'",
                             "b_dtype: 's4' scaling: 'group:256' zero_points: 'on'"}) {
    ExpectSplitIsRight(TestProblem("20x128x1120", fields),
                       "tile=64x24x128,swap_ab=1,stages=2,split_tail=8", 6, "in 3 parts");
  }
}

// The plan counts on more blocks at once than the model or any GPU runs.
TEST_P(SplitTail, FinishesOnFewerSmsThanItHopedFor) {
  ExpectSplitIsRight(TestProblem("8x24x4096"), "tile=64x8x32,swap_ab=0,stages=16,split_tail=128",
                     600, "3 cluster tiles, each in 128 parts");
}

HONE_RUN_ON_GPUS(SplitTail, 1);

}  // namespace
}  // namespace hone::test
