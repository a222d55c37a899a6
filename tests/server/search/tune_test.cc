// The search, its finalists and their race, on fakes.
#include "absl/strings/match.h"
#include "bench/search_replay.h"
#include "tests/problems.h"
#include "tests/server/search/fakes.h"

namespace hone::test {
namespace {

bool IsVendors(const std::string& config) { return absl::StartsWith(config, "cublaslt"); }

double EstimateUs(const Problem& problem, const std::string& text) {
  const Config config = ParseConfig(text).value();
  return (*FindFamily(config.family))->EstimateUs(problem, bench::Hopper(), config);
}

std::vector<bench::Recording> Recorded(const std::string& name) {
  return bench::ReadRecordings(HONE_SOURCE_DIR "/bench/recordings/" + name).value();
}

// The estimates hold, and the vendor takes `vendor_us_`.
class Search : public testing::Test {
 protected:
  Search() {
    gpu_.behaviour.time_us = [this](const Problem& problem, const std::string& config) {
      return IsVendors(config) ? vendor_us_ : EstimateUs(problem, config);
    };
  }

  // The config that wins if nothing goes wrong.
  std::string Winner() {
    FakeDevice other;
    other.behaviour.time_us = gpu_.behaviour.time_us;
    return other.Tune(problem_, kTrials).value().config().text();
  }

  // The recorded times, times `factor`, and the estimates of other configs.
  auto TimesOf(const bench::Recording& recording, double factor) {
    std::map<std::string, double> recorded_us;
    for (const auto& [config, time_us] : recording.timings)
      recorded_us[ToString(config)] = factor * time_us;
    return [this, recorded_us](const Problem& problem, const std::string& config) {
      if (IsVendors(config)) return vendor_us_;
      return recorded_us.contains(config) ? recorded_us.at(config) : EstimateUs(problem, config);
    };
  }

  static constexpr int kTrials = 6;
  const Problem problem_ = TestProblem("16x4096x4096");
  double vendor_us_ = 1000;
  FakeDevice gpu_;
};

TEST_F(Search, ChoosesItsFastestTrialAndRepeatsNone) {
  const v1::Choice choice = gpu_.Tune(problem_, kTrials).value();
  for (const StoredTrial& stored : gpu_.store.trials[ToString(problem_)])
    EXPECT_GE(stored.trial.time_us(), choice.time_us());
  EXPECT_DOUBLE_EQ(choice.speedup(), vendor_us_ / choice.time_us());
  EXPECT_LE(gpu_.behaviour.trials, kTrials);
  ASSERT_EQ(ErrorOf(gpu_.Tune(problem_, kTrials)), "OK");
  std::set<std::string> configs;
  for (const StoredTrial& stored : gpu_.store.trials[ToString(problem_)])
    configs.insert(stored.trial.config().text());
  EXPECT_EQ(configs.size(), gpu_.behaviour.trials);
}

TEST_F(Search, ADistantNeighboursWinnerIsNotTheOnlyTrial) {
  ASSERT_EQ(ErrorOf(gpu_.Tune(problem_, kTrials)), "OK");
  vendor_us_ = 1e6;
  const Problem large = TestProblem("8192x4096x4096");
  const double best_us = EstimateUs(large, ToString(*BestEstimate(large, bench::Hopper())));
  EXPECT_LT(gpu_.Tune(large, /*max_trials=*/2).value().time_us(), 1.1 * best_us);
}

TEST_F(Search, NoBudgetEndsASearchThatHasOnlyANeighboursPoorWinner) {
  const v1::Choice neighbour = gpu_.Tune(TestProblem("128x4096x4096"), kTrials).value();
  const Problem large = TestProblem("512x4096x4096");
  const double best_us = EstimateUs(large, ToString(*BestEstimate(large, bench::Hopper())));
  gpu_.job.set_budget_s(1e-6);
  EXPECT_LT(gpu_.Tune(large).value().time_us(), 1.1 * best_us);
  const v1::Trial& hint = gpu_.store.trials[ToString(large)].at(1).trial;
  EXPECT_EQ(hint.config().text(), neighbour.config().text());
  EXPECT_GT(hint.time_us(), 1.1 * best_us);
}

TEST_F(Search, NoBudgetEndsASearchWhileItsBestEstimateCompiles) {
  const Problem large = TestProblem("4096x4096x4096");
  gpu_.job.set_budget_s(1e-6);
  gpu_.compiler.next_is_slow = true;
  EXPECT_EQ(gpu_.Tune(large).value().config().text(),
            ToString(*BestEstimate(large, bench::Hopper())));
  EXPECT_EQ(gpu_.behaviour.trials, 3);  // The vendor's, the first to be compiled, and that one.
}

TEST_F(Search, ConfigsThatAreCompiledAlreadyDoNotProlongASpentBudget) {
  gpu_.job.mutable_options()->set_exhaustive(true);
  ASSERT_EQ(ErrorOf(gpu_.Tune(TestProblem("128x4096x4096"), /*max_trials=*/40)), "OK");
  gpu_.job.set_budget_s(1e-6);
  for (const int most : {3, 0}) {  // The vendor's, a neighbour's winner and a fair one; then none.
    gpu_.behaviour.trials = 0;
    ASSERT_EQ(ErrorOf(gpu_.Tune(TestProblem("512x4096x4096"))), "OK");
    EXPECT_LE(gpu_.behaviour.trials, most);
  }
}

TEST_F(Search, AWinnerWithAnotherEpilogueIsTriedFirstAndShortensTheSearch) {
  const bench::Recording recording = Recorded("h100-unfitted.csv").front();
  gpu_.behaviour.time_us = TimesOf(recording, 1);
  const std::string winner = gpu_.Tune(*recording.problem).value().config().text();
  const int first_trials = std::exchange(gpu_.behaviour.trials, 0);
  v1::Problem message = ToProto(*recording.problem);
  message.set_epilogue("D = relu(acc)");
  const Problem fused = ProblemFromProto(message).value();
  ASSERT_EQ(ErrorOf(gpu_.Tune(fused)), "OK");
  EXPECT_EQ(gpu_.store.trials[ToString(fused)].at(1).trial.config().text(), winner);
  EXPECT_LT(gpu_.behaviour.trials, first_trials);
}

TEST_F(Search, ASlowStartLeavesHalfOfTheBudgetButOnlyOnce) {
  gpu_.job.set_budget_s(3000);
  gpu_.job.set_elapsed_s(3600);
  EXPECT_EQ(gpu_.Tune(problem_, kTrials).value().trials(), kTrials);
  EXPECT_EQ(gpu_.turns_offered, 0);
  gpu_.job.set_trials(1);
  gpu_.store.choices.clear();  // A neighbour would add a trial.
  EXPECT_EQ(gpu_.Tune(TestProblem("8x8x8"), kTrials).value().trials(), 2);
  EXPECT_EQ(gpu_.turns_offered, 1);
}

TEST_F(Search, AVendorsChoiceCarriesHonesBest) {
  const std::string own = Winner();
  vendor_us_ = 1;
  const v1::Choice choice = gpu_.Tune(problem_, kTrials).value();
  EXPECT_EQ(choice.config().family(), "cublaslt");
  EXPECT_EQ(choice.alternative().config().text(), own);
}

TEST_F(Search, AWrongConfigNeverWinsAndAllWrongIsAnError) {
  const std::string best = Winner();
  gpu_.behaviour.is_wrong = [&](auto&, const std::string& config) { return config == best; };
  EXPECT_NE(gpu_.Tune(problem_, kTrials).value().config().text(), best);
  gpu_.behaviour.is_wrong = [](auto&, auto&) { return true; };
  EXPECT_THAT(ErrorOf(gpu_.Tune(TestProblem("8x8x8"), kTrials)), testing::HasSubstr("no config"));
}

TEST_F(Search, ARevokedConfigNeverWins) {
  gpu_.store.revoked = {Winner()};
  EXPECT_FALSE(gpu_.store.revoked.contains(gpu_.Tune(problem_, kTrials).value().config().text()));
}

TEST_F(Search, ARangesWinnerIsRightAtItsLowEdge) {
  gpu_.behaviour.is_wrong = [first = std::string()](const Problem& problem,
                                                    const std::string& config) mutable {
    if (problem.m() == 9 && first.empty() && !IsVendors(config)) first = config;
    return config == first;
  };
  const Problem range = TestProblem("9..16x4096x4096");
  const v1::Choice choice = gpu_.Tune(range, kTrials).value();
  const v1::Trial& failed = gpu_.store.trials[ToString(range)].back().trial;
  EXPECT_THAT(failed.reason(), testing::StartsWith("at 9x4096x4096"));
  EXPECT_NE(choice.config().text(), failed.config().text());
  EXPECT_GT(choice.low_edge().speedup(), 1);
}

TEST_F(Search, AFinalistThatCrashesInTheRaceGetsAFailedTrial) {
  const std::string best = Winner();
  gpu_.behaviour.crashes_in_race = [&](const std::string& config) { return config == best; };
  EXPECT_NE(gpu_.Tune(problem_, kTrials).value().config().text(), best);
  const v1::Trial& last = gpu_.store.trials[ToString(problem_)].back().trial;
  EXPECT_EQ(last.config().text(), best);
  EXPECT_EQ(last.outcome(), v1::OUTCOME_CRASHED);
}

TEST_F(Search, ADisturbedRaceIsRepeatedButNotForEver) {
  gpu_.behaviour.disturbed_races = 1;
  EXPECT_FALSE(gpu_.Tune(problem_, kTrials).value().provisional());
  gpu_.behaviour.disturbed_races = 100;
  EXPECT_TRUE(gpu_.Tune(problem_, kTrials).value().provisional());
  EXPECT_EQ(gpu_.behaviour.races, 2 + 3);
}

// As on an H200: the recorded problem streams its weights faster than the estimate assumes, and so
// does the vendor, while the winner of a large M, which is tried first, takes just its estimate.
TEST_F(Search, GoesOnPastIllFittingWinnersOfNeighbours) {
  constexpr double kFasterMemory = 0.7;
  const bench::Recording recording = Recorded("h100-unfitted.csv").front();
  for (const auto& [config, time_us] : recording.timings)
    vendor_us_ = std::min(vendor_us_, kFasterMemory * time_us);
  ASSERT_EQ(ErrorOf(gpu_.Tune(TestProblem("3000x5120x5120"), kTrials)), "OK");
  gpu_.behaviour.time_us = TimesOf(recording, kFasterMemory);
  const v1::Choice choice = gpu_.Tune(*recording.problem).value();
  EXPECT_LE(choice.has_alternative() ? choice.alternative().time_us() : choice.time_us(),
            1.05 * vendor_us_);
}

class Replay : public testing::TestWithParam<const char*> {};

TEST_P(Replay, TheSearchIsNearTheBestAndNoWorseThanChance) {
  const bench::ReplayResult result = bench::ReplaySearch(Recorded(GetParam()), /*patience=*/1);
  EXPECT_GE(result.search, 0.995);
  // A recording's best is partly its luckiest timing, which only chance finds.
  constexpr double kNoise = 0.001;
  EXPECT_GE(result.search, result.random - kNoise);
  EXPECT_LE(result.trials, 30);
}

INSTANTIATE_TEST_SUITE_P(Each, Replay, testing::Values("h100-unfitted.csv", "h100-types.csv"));

}  // namespace
}  // namespace hone::test
