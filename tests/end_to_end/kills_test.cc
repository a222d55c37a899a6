// kill -9 at seeded random moments. $HONE_KILLS sets how many, and $HONE_SEED which.
#include <csignal>
#include <random>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/lib/connection.h"
#include "tests/end_to_end/harness.h"
#include "tests/end_to_end/outsider.h"

namespace hone::test {
namespace {

// Each problem has its own N.
class Kills : public EndToEnd {
 protected:
  // A request's first news shows that all of it is queued.
  void TuneUntilStopped(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const auto connection = Connection::Open(address_, {}, {absl::Milliseconds(100)});
      if (!connection.ok()) continue;
      v1::TuneRequest request;
      request.mutable_options()->add_families(next_n_ % 4 == 0 ? "cpu" : "narrow");
      request.mutable_options()->set_max_trials(2);
      for (int i = 0; i < 3; ++i) {
        v1::Problem& problem = *request.add_problems();
        problem.set_m(4);
        problem.set_n(++next_n_);
        problem.set_k(4);
        problem.set_a_dtype("f32");
      }
      const auto record = [&](const v1::TuneResponse& response) {
        EXPECT_FALSE(response.has_failure()) << response.failure().message();
        for (const v1::Problem& problem : request.problems()) queued_.insert(problem.n());
        if (response.has_choice())
          chosen_ms_[response.choice().problem().n()] = response.choice().unix_ms();
      };
      (*connection)->Tune(request, record).IgnoreError();
    }
  }

  void KillTheDaemon() {
    daemon_->Signal(SIGKILL);
    daemon_->Wait();
    EXPECT_TRUE(Eventually([this] { return Running("").empty(); })) << "an orphan is left";
    StartPlantedDaemon();
    EXPECT_THAT(Hone("check"), Exits(0));
  }

  int next_n_ = 0;
  std::set<int> queued_;
  std::map<int, int64_t> chosen_ms_;
};

TEST_F(Kills, LoseNoAcknowledgedChoiceOrJobAndLeaveNoOrphan) {
  std::mt19937 random(NumberOr("HONE_SEED", 1));
  StartPlantedDaemon();
  std::jthread client([this](const std::stop_token& stop) { TuneUntilStopped(stop); });
  for (int kills = NumberOr("HONE_KILLS", 8); kills > 0 && !HasFailure();) {
    absl::SleepFor(absl::Milliseconds(random() % 1500));
    const std::vector<pid_t> workers = Running("hone-worker");
    if (random() % 2 == 0 || workers.empty()) {
      KillTheDaemon();
    } else if (kill(workers[random() % workers.size()], SIGKILL) != 0) {
      continue;
    }
    --kills;
  }
  client = {};

  // Resumed jobs yield to the client's, so many kills leave a long queue.
  const auto unfinished = [this] {
    return std::stoi(Outsider(database_).Run("SELECT count(*) FROM jobs"));
  };
  for (int left = unfinished(); left > 0; left = unfinished()) {
    ASSERT_TRUE(Eventually([&] { return unfinished() < left; }));
  }
  ASSERT_TRUE(
      Eventually([this] { return Metric("hone_queued_jobs") + Metric("hone_running_jobs") == 0; }));
  std::map<int, int64_t> stored_ms;
  for (const v1::Choice& choice : All<v1::Choice>("list"))
    stored_ms[choice.problem().n()] = choice.unix_ms();
  EXPECT_FALSE(queued_.empty());
  for (const int n : queued_) EXPECT_TRUE(stored_ms.contains(n)) << "lost the job for N = " << n;
  for (const auto& [n, ms] : chosen_ms_)
    EXPECT_EQ(stored_ms[n], ms) << "lost the choice for N = " << n;
  EXPECT_EQ(
      Outsider(database_).Run("SELECT count(*) FROM trials WHERE outcome != 'OUTCOME_VERIFIED'"),
      "0")
      << "a kill became a verdict";
  std::cout << queued_.size() << " jobs and " << chosen_ms_.size()
            << " choices were acknowledged\n";
}

}  // namespace
}  // namespace hone::test
