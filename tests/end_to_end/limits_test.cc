// Past a limit comes a quick refusal, and no caller holds up another.
#include <csignal>

#include "absl/strings/str_cat.h"
#include "tests/end_to_end/harness.h"
#include "tests/end_to_end/outsider.h"
#include "tests/end_to_end/raw_call.h"

namespace hone::test {
namespace {

class Limits : public EndToEnd {
 protected:
  // The counts have them tuned in order.
  void WriteShapes(int count) const {
    std::string rows = "m,n,k,count\n";
    for (int m = 1; m <= count; ++m) absl::StrAppend(&rows, m, ",64,64,", count + 1 - m, "\n");
    Write("shapes.csv", rows);
  }

  void AwaitJobs(size_t count) const {
    ASSERT_TRUE(Eventually([&] { return All<v1::Job>("jobs").size() == count; }));
  }
};

TEST_F(Limits, EachIsNamedAndTheDaemonGoesOn) {
  StartFakeGpuDaemon("--max-request-mib 1 --max-problems 3 --max-budget 1m --max-device-mib 64");
  WriteShapes(4);
  EXPECT_THAT(Hone("tune --workload shapes.csv"), Exits(2, "send up to 3"));
  EXPECT_THAT(Hone("tune 8x8x8 --budget 2m"), Exits(2, "--max-budget of 1m"));
  EXPECT_THAT(Hone("tune 8192x8192x8192"), Exits(2, "--max-device-mib of 64"));
  EXPECT_THAT(Hone("lookup 8192x8192x8192 --tune-on-miss"),
              Exits(3, "not queued: the operands take"));
  v1::FetchPlanRequest large;
  large.set_hash(std::string(2 << 20, 'a'));
  EXPECT_TRUE(absl::IsResourceExhausted(
      RawCall(address_, "/hone.v1.Tuner/FetchPlan", large.SerializeAsString()).status()));
  v1::BenchRequest wordy;
  wordy.add_configs(std::string(600 << 10, ' '));
  for (int i = 0; i < 2; ++i) wordy.add_problems();
  EXPECT_THAT(
      RawCall(address_, "/hone.v1.Tuner/Bench", wordy.SerializeAsString()).status().ToString(),
      testing::HasSubstr("send fewer"));
  EXPECT_TRUE(All<v1::Job>("jobs").empty());
  EXPECT_THAT(Hone("tune 8x8x8 --exhaustive --space simt:copy_a=8/16"), Exits(0));
  EXPECT_EQ(One<v1::Job>("jobs").budget_s(), 60);
}

TEST_F(Limits, AMissThatGetsNoJobSaysWhy) {
  Write("held", "");
  StartFakeGpuDaemon("--max-jobs-per-caller 3");
  EXPECT_THAT(Hone("--local --db own.db lookup 8x8x8 --tune-on-miss"), Exits(2, "not --local"));
  WriteShapes(9);
  const auto lookup = Hone("lookup --workload shapes.csv --tune-on-miss");
  // A job that has started by then no longer counts as queued.
  const size_t refused = 9 - All<v1::Job>("jobs").size();
  EXPECT_THAT(lookup, Exits(3, absl::StrCat("9 problems; tuning is not queued for ", refused,
                                            " of them, first ")));
  EXPECT_THAT(lookup.out, testing::ContainsRegex("not queued: .* raise --max-jobs-per-caller"));
  std::filesystem::remove(folder_ / "held");
}

TEST_F(Limits, ACallerHasSoManyJobsAndOpenCalls) {
  Write("held", "");
  StartFakeGpuDaemon("--max-jobs-per-caller 3 --max-streams-per-caller 2");
  WriteShapes(4);
  EXPECT_THAT(Hone("tune --workload shapes.csv"), Exits(1, "--max-jobs-per-caller"));
  const auto first = StartHone("tune 8x8x8 --trials 1");
  const auto second = StartHone("tune 9x9x9 --trials 1");
  AwaitJobs(2);
  EXPECT_THAT(Hone("tune 7x7x7"), Exits(1, "--max-streams-per-caller"));
  std::filesystem::remove(folder_ / "held");
  EXPECT_THAT(first->Wait(), Exits(0));
  EXPECT_THAT(second->Wait(), Exits(0));
}

TEST_F(Limits, AJobsDeviceMemoryCountsItsReference) {
  StartDaemon("--max-device-mib 8");
  EXPECT_THAT(Hone("tune 1024x1024x8 --dtype f32"),
              Exits(1, "raise honed's --max-device-mib from 8"));
}

TEST_F(Limits, ACompilerThatNeedsMoreMemoryFailsItsTrial) {
  if (HONE_SANITIZED) GTEST_SKIP() << "A sanitizer's own memory hides the limit.";
  environment_["HONE_NO_KERNEL_CACHE"] = "1";
  StartDaemon("--max-compile-mib 4");
  EXPECT_THAT(Hone("bench 64x64x64 --config cpu"), Exits(1, "compile"));
  EXPECT_THAT(Hone("trials 64x64x64").out, testing::HasSubstr("--max-compile-mib"));
  const char* tune = "tune 64x64x64 --space cpu:vector_bits=128";
  EXPECT_THAT(Hone(tune), Exits(1, "--max-compile-mib"));
  StartDaemon();
  EXPECT_THAT(Hone(tune), Exits(0));
}

TEST_F(Limits, TheStoreDropsOldTrialsAndNeverAChoice) {
  StartFakeGpuDaemon("--max-store-mib 1");
  WriteShapes(12);
  ASSERT_THAT(Hone("tune --workload shapes.csv --trials 80 --budget 10m --families sm90"),
              Exits(0));
  EXPECT_LE(Metric("hone_store_bytes"), 1 << 20);
  EXPECT_LT(All<v1::Trial>("trials 1x64x64").size(), All<v1::Trial>("trials 12x64x64").size());
  StartFakeGpuDaemon("--max-store-mib 1");
  EXPECT_EQ(All<v1::Choice>("list").size(), 12);
  EXPECT_THAT(Hone("check"), Exits(0));

  Outsider(database_).Run("INSERT INTO binaries VALUES ('large', 1, zeroblob(2000000))");
  EXPECT_THAT(Hone("tune 99x99x99"), Exits(1, "--max-store-mib"));
  EXPECT_EQ(All<v1::Choice>("list").size(), 12);
}

TEST_F(Limits, AStoppedClientsWorkloadHoldsUpNoShortRequest) {
  Write("held", "");
  StartFakeGpuDaemon("--turn 1ms");
  WriteShapes(3000);
  const auto slow = StartHone("tune --workload shapes.csv --exhaustive");
  ASSERT_TRUE(Eventually([this] { return Metric("hone_running_jobs") == 1; }));
  slow->Signal(SIGSTOP);
  const auto quick = StartHone("tune 99x99x99 --trials 1");
  ASSERT_TRUE(Eventually([this] { return Metric("hone_queued_jobs") == 3000; }));
  std::filesystem::remove(folder_ / "held");
  EXPECT_THAT(quick->Wait(), Exits(0));
  EXPECT_GT(Metric("hone_queued_jobs"), 2900);
  slow->Signal(SIGKILL);
  EXPECT_TRUE(Eventually([this] { return Metric("hone_queued_jobs") == 0; }));
}

TEST_F(Limits, ABenchThatGivesWayRepeatsNoResult) {
  Write("held", "");
  StartFakeGpuDaemon("--turn 1ms");
  const auto bench = StartHone(
      "--json bench 512x512x512 --space sm90:tile=64x64x64,stages=2..9,raster_group=1/2/4");
  AwaitJobs(1);
  const auto quick = StartHone("tune 9x9x9 --trials 1");
  AwaitJobs(2);
  std::filesystem::remove(folder_ / "held");
  EXPECT_THAT(quick->Wait(), Exits(0));
  EXPECT_EQ(Lines(bench->Wait().out).size(), 24);
}

}  // namespace
}  // namespace hone::test
