// honed among a node's GPUs and their other users. tests/fake_gpu/ stands in for those.
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "tests/end_to_end/harness.h"
#include "tests/fake_gpu/state.h"

namespace hone::test {
namespace {

using absl::StrCat;
using fake_gpu::kUuids;
using ::testing::HasSubstr;

constexpr const char* kTune = "tune --trials 2 64x64x64";

class Neighbour : public EndToEnd {
 protected:
  void SetUp() override { StartFakeGpuDaemon("--idle-timeout 50ms --probe-interval 50ms"); }

  bool Has(const char* file) const { return std::filesystem::exists(folder_ / file); }
  void Remove(const char* file) const { std::filesystem::remove(folder_ / file); }

  bool LastJobWaits(const std::string& reason) const {
    return Eventually([&] {
      const std::vector<v1::Job> jobs = All<v1::Job>("jobs");
      return !jobs.empty() && jobs.back().state() == v1::JOB_STATE_WAITING &&
             absl::StrContains(jobs.back().detail(), reason);
    });
  }

  void ExpectTuneWaitsFor(const char* file, const char* value, const std::string& reason) {
    Write("other_processes", "1");
    Write(file, value);
    const auto tune = StartHone(kTune);
    EXPECT_TRUE(LastJobWaits(reason));
    EXPECT_EQ(Metric("hone_measure_duration_seconds_count"), 0) << "it opened the GPU";
    Remove(file);
    EXPECT_THAT(tune->Wait(), Exits(0, reason));
  }
};

TEST_F(Neighbour, AJobWaitsVisiblyWhileTheGpuIsBusy) {
  ExpectTuneWaitsFor("busy_percent", "90", "busy");
}

TEST_F(Neighbour, AJobWaitsVisiblyWhileMemoryIsShort) {
  ExpectTuneWaitsFor("used_percent", "95", "short of memory");
}

TEST_F(Neighbour, UnderMigAnyOtherProcessCountsAsBusy) { ExpectTuneWaitsFor("mig", "1", "MIG"); }

TEST_F(Neighbour, AnExclusiveGpuIsLeftToPrograms) {
  Write("compute_mode", "3");
  StartFakeGpuDaemon("--idle-timeout 1h --devices 0");
  Write("other_processes", "1");
  const auto tune = StartHone(kTune);
  EXPECT_TRUE(LastJobWaits("another process holds the GPU"));
  Remove("other_processes");
  ASSERT_THAT(tune->Wait(), Exits(0));
  pid_t holder = 0;
  ASSERT_TRUE(absl::SimpleAtoi(Read("context_holder"), &holder));
  EXPECT_THAT(Running("hone-worker"), testing::Not(testing::Contains(holder)));
  ASSERT_THAT(Hone("lookup 64x64x64 --dtype f16 --tune-on-miss"), Exits(3));
  EXPECT_TRUE(LastJobWaits("would lock programs out"));
}

TEST_F(Neighbour, NoYieldTunesBesideABusyProcess) {
  StartFakeGpuDaemon("--no-yield");
  Write("other_processes", "1");
  Write("busy_percent", "90");
  EXPECT_THAT(Hone(kTune), Exits(0));
}

TEST_F(Neighbour, ALookUpsJobWaitsUntilTheGpusOtherUsersAreIdle) {
  Write("other_processes", "1");
  Write("busy_percent", "3");
  ASSERT_THAT(Hone("lookup 64x64x64 --tune-on-miss"), Exits(3));
  EXPECT_TRUE(LastJobWaits("another process is using the GPU"));
  EXPECT_THAT(Hone("tune --trials 2 64x64x64 --dtype f16"), Exits(0));
  Remove("busy_percent");
  EXPECT_TRUE(Eventually([this] { return Hone("lookup 64x64x64").status == 0; }));
}

TEST_F(Neighbour, ALookUpsJobStepsAsideWhenTheyComeBack) {
  Write("other_processes", "2");
  Write("held", "");
  ASSERT_THAT(Hone("lookup 64x64x64 --tune-on-miss"), Exits(3));
  ASSERT_TRUE(Eventually([this] { return Has(kUuids[0]); }));
  Write("busy_percent", "3");
  Remove("held");
  EXPECT_TRUE(LastJobWaits("another process is using the GPU"));
  EXPECT_THAT(Hone("lookup 64x64x64"), Exits(3));
  Remove("busy_percent");
  EXPECT_TRUE(Eventually([this] { return Hone("lookup 64x64x64").status == 0; }));
}

TEST_F(Neighbour, ALookUpsJobLeavesThemAQuarterOfTheMemory) {
  Write("other_processes", "1");
  Write("used_percent", "80");
  ASSERT_THAT(Hone("lookup 64x64x64 --tune-on-miss"), Exits(3));
  EXPECT_TRUE(LastJobWaits("short of memory"));
  EXPECT_THAT(Hone("tune --trials 2 64x64x64 --dtype f16"), Exits(0));
}

TEST_F(Neighbour, AnIdleDaemonHasNoWorkerAndSoNoGpuMemory) {
  ASSERT_THAT(Hone(kTune), Exits(0));
  EXPECT_TRUE(Eventually([this] { return Running("hone-worker").empty(); }));
}

TEST_F(Neighbour, SizesAreCheckedBeforeAnyAllocation) {
  EXPECT_THAT(Hone("tune 1000x8x8 --lda 2000000000"), Exits(2, "use a smaller problem"));
  EXPECT_THAT(Hone("tune 2000000000x8x8 --lda 2000000000 --batch 2000000000"), Exits(2));
  EXPECT_EQ(Metric("hone_measure_duration_seconds_count"), 0);
}

TEST_F(Neighbour, SeveralGpusWorkAtOnce) {
  Write("held", "");
  const auto first = StartHone("tune --trials 2 64x64x64 --device 0");
  const auto second = StartHone("tune --trials 2 32x64x64 --device 1");
  EXPECT_TRUE(Eventually([this] { return Has(kUuids[0]) && Has(kUuids[1]); }));
  Remove("held");
  EXPECT_THAT(first->Wait(), Exits(0));
  EXPECT_THAT(second->Wait(), Exits(0));
}

TEST_F(Neighbour, AUuidNamesOneGpuHoweverItIsNumberedOrSpelled) {
  const std::string as_mig = StrCat("MIG", absl::AsciiStrToUpper(kUuids[0] + 3));
  Write("reversed", "");
  Write("held", "");
  StartFakeGpuDaemon();
  const auto tune = StartHone(StrCat(kTune, " --device ", as_mig));
  EXPECT_TRUE(Eventually([this] { return Has(kUuids[0]); }));
  EXPECT_EQ(One<v1::Job>("jobs").device(), "1");
  StartFakeGpuDaemon("--devices " + as_mig);
  EXPECT_EQ(One<v1::Device>("devices").uuid(), kUuids[0]);
}

TEST_F(Neighbour, AJobResumesOnItsOwnGpuHoweverThatIsNumberedNow) {
  Write("held", "");
  const auto tune = StartHone(StrCat(kTune, " --device 0"));
  ASSERT_TRUE(Eventually([this] { return Has(kUuids[0]); }));
  Write("reversed", "");
  StartFakeGpuDaemon("--devices 0");
  EXPECT_THAT(daemon_->Err(), HasSubstr("keeping 1 job"));
  StartFakeGpuDaemon();
  EXPECT_EQ(One<v1::Job>("jobs").device(), "1");
}

TEST_F(Neighbour, OneModelUnderTwoNamesSharesItsChoices) {
  ASSERT_THAT(Hone(StrCat(kTune, " --device 0")), Exits(0));
  EXPECT_EQ(One<v1::Choice>("lookup 64x64x64 --device 1").match(), v1::MATCH_EXACT);
}

TEST_F(Neighbour, AFailingDeviceIsSetAsideAndProbedAgain) {
  ASSERT_THAT(Hone("tune --trials 2 8x8x8"), Exits(0));
  Write("broken", "");
  for (int i = 0; i < 3; ++i) EXPECT_THAT(Hone(kTune), Exits(1, "fallen off"));
  const auto tune = StartHone(kTune);
  EXPECT_TRUE(LastJobWaits("set aside"));
  EXPECT_THAT(All<v1::Device>("devices").at(0).fault(), HasSubstr("fallen off"));
  EXPECT_EQ(Metric("hone_device_up"), 1);
  EXPECT_THAT(Hone("lookup 8x8x8"), Exits(0));
  Remove("broken");
  EXPECT_THAT(tune->Wait(), Exits(0));
  EXPECT_EQ(Metric("hone_device_up"), 2);
}

TEST_F(Neighbour, RetriesAfterThrottlingAreBounded) {
  Write("throttle_mask", "64");
  EXPECT_TRUE(One<v1::Choice>(kTune).provisional());
  EXPECT_EQ(Metric(R"(hone_measure_duration_seconds_count{device="0",step="race"})"), 3);
}

TEST_F(Neighbour, TheOrderOfCandidatesDoesNotPickTheWinner) {
  const auto winner = [this](const char* groups) {
    return One<v1::Choice>(
               StrCat("tune 512x512x512 --force --space sm90:tile=64x64x64,raster_group=", groups))
        .config()
        .text();
  };
  EXPECT_EQ(winner("1/2/4/8/16"), winner("16/8/4/2/1"));
}

}  // namespace
}  // namespace hone::test
