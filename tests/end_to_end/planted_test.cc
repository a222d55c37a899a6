// On the CPU and on the first GPU: faulty kernels never win, and a choice outlives its daemon.
#include <csignal>

#include "tests/end_to_end/harness.h"

namespace hone::test {
namespace {

using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Pair;

constexpr const char* kProblem = " 48x64x64 --dtype f32 ";

// The parameter is honed's --devices. Commands use its default device.
class OnDevice : public EndToEnd, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    devices_ = GetParam();
    Restart();
    if (devices_ != "cpu") SkipWithoutGpu();
  }

  void Restart() { StartPlantedDaemon("--trial-timeout 5s"); }

  std::multimap<std::string, v1::Outcome> Outcomes() {
    std::multimap<std::string, v1::Outcome> outcomes;
    for (const v1::Trial& trial : All<v1::Trial>(std::string("trials") + kProblem)) {
      outcomes.emplace(trial.config().text(), trial.outcome());
      EXPECT_EQ(trial.reason().empty(), trial.outcome() == v1::OUTCOME_VERIFIED);
      EXPECT_EQ(trial.time_us() > 0, trial.outcome() == v1::OUTCOME_VERIFIED);
    }
    return outcomes;
  }

  v1::Choice Tune(const std::string& flags) {
    return One<v1::Choice>(std::string("tune") + kProblem + flags);
  }
};

TEST_P(OnDevice, FastWrongKernelsLose) {
  const v1::Choice choice = Tune(
      "--exhaustive --space planted:flaw=half/short_k/overrun/none "
      "--families planted");
  EXPECT_EQ(choice.config().text(), "planted:flaw=none");
  EXPECT_THAT(Outcomes(), IsSupersetOf({Pair("planted:flaw=half", v1::OUTCOME_WRONG),
                                        Pair("planted:flaw=short_k", v1::OUTCOME_WRONG),
                                        Pair("planted:flaw=overrun", v1::OUTCOME_WRONG),
                                        Pair("planted:flaw=none", v1::OUTCOME_VERIFIED)}));
  ExpectRunIsRight(kProblem);
}

TEST_P(OnDevice, AWrongKernelFailsRightAfterASoundOne) {
  const std::pair<std::string, std::string> reasons[] = {
      {"half", "D["}, {"short_k", "D["}, {"overrun", "past"}};
  for (const auto& [flaw, reason] : reasons) {
    const std::string bench = std::string("--json bench") + kProblem + "--config planted:flaw=";
    ASSERT_THAT(Hone(bench + "none"), Exits(0));
    const Finished finished = Hone(bench + flaw);
    EXPECT_THAT(finished, Exits(1, "planted:flaw=" + flaw));
    const auto results = ParseJsonLines<v1::BenchResult>(finished.out);
    ASSERT_EQ(results.size(), 1);
    EXPECT_EQ(results[0].outcome(), v1::OUTCOME_WRONG);
    EXPECT_THAT(results[0].reason(), HasSubstr(reason));
    EXPECT_EQ(results[0].time_us(), 0);
  }
}

TEST_P(OnDevice, WithOnlyWrongKernelsThereIsNoChoice) {
  EXPECT_THAT(Hone(std::string("tune") + kProblem + "--families planted --space planted:flaw=half"),
              Exits(1));
  EXPECT_THAT(Hone(std::string("lookup") + kProblem), Exits(3));
}

TEST_P(OnDevice, ACrashOrAHangCostsOneTrialForGood) {
  const std::string flags = "--exhaustive --families planted --space planted:flaw=fault/hang/none";
  EXPECT_EQ(Tune(flags).config().text(), "planted:flaw=none");
  EXPECT_THAT(Outcomes(), IsSupersetOf({Pair("planted:flaw=fault", v1::OUTCOME_CRASHED),
                                        Pair("planted:flaw=hang", v1::OUTCOME_TIMED_OUT)}));
  EXPECT_EQ(Metric("hone_worker_restarts_total"), 2);

  Restart();
  EXPECT_EQ(Tune(flags + " --force").config().text(), "planted:flaw=none");
  const auto outcomes = Outcomes();
  EXPECT_EQ(outcomes.count("planted:flaw=fault"), 1);
  EXPECT_EQ(outcomes.count("planted:flaw=hang"), 1);
  EXPECT_EQ(outcomes.count("planted:flaw=none"), 2);
  EXPECT_EQ(Metric("hone_worker_restarts_total"), 0);
}

TEST_P(OnDevice, AfterAKillTheSameChoicesAreServedWithNoWork) {
  Write("shapes.csv",
        "m,n,k,dtype,layout,batch,ldd\n"
        "130,264,136,,,,\n"
        "33,17,9,f16,crc,3,40\n");
  StartDaemon();
  const Finished tuned = Hone("--json tune --workload shapes.csv --trials 4");
  ASSERT_THAT(tuned, Exits(0));
  ASSERT_EQ(Lines(tuned.out).size(), 2);
  EXPECT_GT(Metric("hone_compile_duration_seconds_count"), 0);
  EXPECT_GT(Metric("hone_trials_total"), 0);

  daemon_->Signal(SIGKILL);
  StartDaemon();
  EXPECT_EQ(Hone("--json lookup --workload shapes.csv").out, tuned.out);
  EXPECT_EQ(Hone("--json tune --workload shapes.csv").out, tuned.out);
  ExpectRunIsRight("130x264x136");
  ExpectRunIsRight("33x17x9 --dtype f16 --layout crc --batch 3 --ldd 40");
  EXPECT_EQ(Metric("hone_compile_duration_seconds_count"), 0);
  EXPECT_EQ(Metric("hone_trials_total"), 0);
}

TEST_P(OnDevice, WhatHonePrintsItAccepts) {
  StartDaemon();
  const std::string problem = "64x128x72 --dtype f16 --layout rrr";
  ASSERT_THAT(Hone("tune " + problem + " --trials 3"), Exits(0));
  const std::string arch = All<v1::Device>("devices").at(0).device_class().arch();
  std::string bench = "bench " + problem;
  size_t configs = 0;
  for (const v1::Trial& trial : All<v1::Trial>("trials " + problem)) {
    if (trial.outcome() != v1::OUTCOME_VERIFIED || trial.config().family() == "openblas") continue;
    const std::string config = " --config " + trial.config().text();
    EXPECT_THAT(Hone("explain " + problem + config + " --arch " + arch).out,
                HasSubstr("\n" + trial.config().text() + "\n"));
    ExpectRunIsRight(problem, config);
    bench += config;
    ++configs;
  }
  ASSERT_GT(configs, 0);
  EXPECT_EQ(All<v1::BenchResult>(bench).size(), configs);
}

INSTANTIATE_TEST_SUITE_P(Cpu, OnDevice, testing::Values("cpu"));
INSTANTIATE_TEST_SUITE_P(Gpu, OnDevice, testing::Values("all"));

}  // namespace
}  // namespace hone::test
