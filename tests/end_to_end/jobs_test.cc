// Jobs are merged, cancelled, interrupted and resumed.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/end_to_end/harness.h"

namespace hone::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::StartsWith;
using Jobs = Gated;

constexpr int kClients = 8;

TEST_F(Jobs, EightClientsThatTuneMakeOneJob) {
  std::vector<std::unique_ptr<Process>> clients;
  clients.push_back(StartHeldTune());
  while (clients.size() < kClients) clients.push_back(StartHone("--json " + TuneLine()));
  EXPECT_TRUE(Eventually([this] { return One<v1::Job>("jobs").waiters() == kClients; }));
  OpenGate();
  const std::string choice = clients.front()->Wait().out;
  for (const auto& client : clients) {
    EXPECT_THAT(client->Wait(), Exits(0));
    EXPECT_EQ(client->Out(), choice);
  }
  EXPECT_EQ(All<v1::Job>("jobs").size(), 1);
}

TEST_F(Jobs, EightClientsThatMissMakeOneJob) {
  const auto ahead = StartHeldTune();
  std::vector<std::unique_ptr<Process>> clients;
  while (clients.size() < kClients) clients.push_back(StartHone("lookup 9x9x9 --tune-on-miss"));
  for (const auto& client : clients) EXPECT_THAT(client->Wait(), Exits(3, "tuning is queued"));

  const std::vector<v1::Job> jobs = All<v1::Job>("jobs");
  ASSERT_EQ(jobs.size(), 2);
  EXPECT_TRUE(jobs[1].background());
  EXPECT_EQ(jobs[1].state(), v1::JOB_STATE_QUEUED);
  EXPECT_EQ(Metric("hone_queued_jobs"), 1);
  OpenGate();
  EXPECT_TRUE(Eventually([this] { return Hone("lookup 9x9x9").status == 0; }));
}

TEST_F(Jobs, CancelEndsAJobForItsClient) {
  const auto tune = StartHeldTune();
  const std::string cancel = absl::StrCat("cancel ", One<v1::Job>("jobs").id());
  EXPECT_THAT(Hone(cancel), Exits(0));
  EXPECT_THAT(tune->Wait(), Exits(1, "cancelled"));
  EXPECT_THAT(tune->Out(), ContainsRegex(R"(^\{"problem":\{"m":16,.*"failure":\{"code":1,)"));
  EXPECT_TRUE(FirstJobBecomes(v1::JOB_STATE_CANCELLED));
  EXPECT_FALSE(All<v1::Trial>(absl::StrCat("trials ", kProblem)).empty());
  EXPECT_THAT(Hone(cancel), Exits(1));
  EXPECT_THAT(Hone("cancel 999"), Exits(3, "999"));
  // The gate is still shut, so the stuck worker must have been replaced.
  EXPECT_THAT(Hone("tune 8x8x8 --dtype f32 --families narrow"), Exits(0));
}

TEST_F(Jobs, CtrlCCancels) {
  const auto tune = StartHeldTune();
  tune->Signal(SIGINT);
  EXPECT_THAT(tune->Wait(), Exits(128 + SIGINT, "cancelled"));
  EXPECT_TRUE(FirstJobBecomes(v1::JOB_STATE_CANCELLED));
}

TEST_F(Jobs, ATerminalShowsTheBestSoFar) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  ASSERT_EQ(unlockpt(terminal), 0);
  const absl::Cleanup close_terminal = [terminal] { close(terminal); };
  Command command = CommandOf("hone", TuneLine());
  command.terminal = ptsname(terminal);
  Process tune(command);

  std::string screen;
  const auto read_screen = [&] {
    std::array<char, 4096> block;
    for (ssize_t bytes = 0; (bytes = read(terminal, block.data(), block.size())) > 0;) {
      screen.append(block.data(), bytes);
    }
  };
  EXPECT_TRUE(Eventually([&] { return read_screen(), absl::StrContains(screen, "searching"); }));
  OpenGate();
  EXPECT_TRUE(Eventually([&] { return read_screen(), !tune.Running(); }));
  read_screen();
  EXPECT_THAT(screen, ContainsRegex("best [0-9.,]+ us  [0-9.]+x  gated:flaw="));
  EXPECT_THAT(screen, EndsWith("\r\033[J"));
  EXPECT_THAT(tune.Wait().out, StartsWith("problem "));
}

class Stopped : public Gated, public testing::WithParamInterface<int> {};

TEST_P(Stopped, TheSearchResumesAtTheNextStart) {
  const std::string trials = absl::StrCat("trials ", kProblem);
  const auto tune = StartHeldTune();
  const v1::Trial before = All<v1::Trial>(trials).at(0);
  daemon_->Signal(GetParam());
  EXPECT_THAT(daemon_->Wait(), Exits(GetParam() == SIGTERM ? 0 : 128 + SIGKILL));
  EXPECT_THAT(tune->Wait(), Exits(1, "lost honed at " + address_));

  OpenGate();
  StartPlantedDaemon();
  ASSERT_TRUE(FirstJobBecomes(v1::JOB_STATE_DONE));
  EXPECT_EQ(One<v1::Choice>(absl::StrCat("lookup ", kProblem)).config().family(), "gated");
  std::map<std::string, int64_t> ended_ms;
  for (const v1::Trial& trial : All<v1::Trial>(trials)) {
    EXPECT_EQ(trial.outcome(), v1::OUTCOME_VERIFIED);
    EXPECT_TRUE(ended_ms.emplace(trial.config().text(), trial.unix_ms()).second) << "tried twice";
  }
  EXPECT_EQ(ended_ms.size(), 3);
  EXPECT_EQ(ended_ms[before.config().text()], before.unix_ms());
}

INSTANTIATE_TEST_SUITE_P(BySignal, Stopped, testing::Values(SIGTERM, SIGKILL));

}  // namespace
}  // namespace hone::test
