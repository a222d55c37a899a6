// From a model's config or a trace to tuned kernels and the time that they save.
#include "tests/end_to_end/harness.h"

namespace hone::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::SizeIs;

class Workloads : public EndToEnd {
 protected:
  Workloads() {
    Write("config.json", R"({"model_type": "mixtral", "hidden_size": 32, "num_hidden_layers": 2,
        "num_attention_heads": 4, "num_key_value_heads": 4, "intermediate_size": 16, "vocab_size": 8,
        "num_local_experts": 4, "num_experts_per_tok": 2, "dtype": "float32"})");
  }
};

TEST_F(Workloads, WhatIsPrintedAsJsonReadsBack) {
  const Finished printed = Hone("--json workload config.json --tokens 1..20 --forms all");
  ASSERT_THAT(printed, Exits(0));
  EXPECT_THAT(printed.out, HasSubstr(R"(},"count":2,"name":"qkv")"));
  EXPECT_THAT(printed.out, HasSubstr(R"("min_m":9,"scaling":"","groups":0,)"));
  Write("saved.json", printed.out);
  const Finished again = Hone("--json workload saved.json");
  EXPECT_EQ(again.err, "");
  EXPECT_EQ(again.out, printed.out);
}

TEST_F(Workloads, TheCacheOfModelsMayBeNamedFromHome) {
  Write("hf/hub/models--some--model/refs/main", "0abc");
  Write("hf/hub/models--some--model/snapshots/0abc/config.json", Read("config.json"));
  environment_["HOME"] = folder_;
  environment_["HF_HUB_CACHE"] = "~/hf/hub";
  EXPECT_THAT(Hone("workload some/model"), Exits(0));
}

TEST_F(Workloads, AModelEndsWithTheTimeSavedPerStep) {
  StartDaemon();
  const Finished tuned = Hone("tune --workload config.json --tokens 2,5 --trials 1");
  EXPECT_THAT(tuned, Exits(0));
  EXPECT_THAT(tuned.out, HasSubstr("4x32x16 --dtype f32 --groups 4"));
  EXPECT_THAT(tuned.out,
              ContainsRegex("Time saved per step.*\ntokens +time +baseline +saved +speed-up\n"
                            " +2 [^\n]*x\n +5 [^\n]*x\n$"));
  EXPECT_THAT(All<v1::Choice>("lookup --workload config.json --tokens 2,5"), SizeIs(10));
}

TEST_F(Workloads, ATraceGoesOnPastWhatCannotBeTuned) {
  StartDaemon();
  const std::string untunable = "GemmTunableOp_uint8_TN,tn_8_4_16\n";
  Write("trace.csv",
        untunable + "GemmTunableOp_float_TN,tn_8_4\nGemmTunableOp_float_TN,tn_8_4_16\n");
  const Finished tuned = Hone("tune --workload trace.csv --trials 1");
  EXPECT_THAT(tuned,
              Exits(0, "4x8x16 --dtype uint8 --out-dtype uint8: line 1: no kernel takes uint8"));
  EXPECT_THAT(tuned.err, HasSubstr("trace.csv: skipping line 2: "));
  EXPECT_THAT(tuned.out, HasSubstr("Time saved"));
  Write("trace.csv", untunable);
  EXPECT_THAT(Hone("tune --workload trace.csv"), Exits(2, "none of its problems can be tuned"));
  EXPECT_THAT(Hone("workload trace.csv"), Exits(0));
  EXPECT_THAT(Hone("--json workload trace.csv").out,
              HasSubstr(R"("reason":"no kernel takes uint8")"));
}

TEST_F(Workloads, AShapesRangeIsSplit) {
  StartDaemon();
  const auto choices = All<v1::Choice>("lookup 4..20x8x8");
  ASSERT_THAT(choices, SizeIs(3));
  EXPECT_EQ(choices[1].problem().min_m(), 9);
  EXPECT_EQ(choices[1].problem().m(), 16);
  EXPECT_THAT(Hone("tune 8x8x8 --tokens 4"), Exits(2, "need --workload"));
}

TEST_F(Workloads, StaleTunesWhatAnUpgradeHasOutdated) {
  StartPlantedDaemon();
  ASSERT_THAT(Hone("tune 8x8x8 --dtype f32 --families narrow"), Exits(0));
  EXPECT_THAT(Hone("tune --stale"), Exits(0, "Nothing to tune"));
  environment_["PLANTED_REVISION"] = "2";
  StartPlantedDaemon();
  ASSERT_THAT(Hone("tune 9x8x8 --dtype f32 --families narrow"), Exits(0));
  const auto refreshed = One<v1::Choice>("tune --stale --families narrow");
  EXPECT_EQ(refreshed.problem().m(), 8);
  EXPECT_FALSE(refreshed.stale());
  EXPECT_THAT(Hone("tune --stale"), Exits(0, "Nothing to tune"));
  EXPECT_THAT(Hone("tune --stale 8x8x8"), Exits(2, "give no shape"));
}

}  // namespace
}  // namespace hone::test
