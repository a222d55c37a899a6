#include "server/jobs/job_queue.h"

#include "server/metrics/metrics.h"
#include "tests/problems.h"
#include "tuning_db/database.h"

namespace hone {
namespace {

class Queue : public testing::Test {
 protected:
  Queue() { Restart(); }
  ~Queue() override { std::filesystem::remove_all(folder_); }

  void Restart() {
    v1::Device device;
    device.set_id("cpu");
    queue_.emplace(*database_, metrics_);
    ASSERT_EQ(ErrorOf(queue_->Resume({&device, 1})), "OK");
  }

  static Problem WithM(int m) { return TestProblem(absl::StrCat(m, "x8x8")); }

  Inbox& Submit(const std::vector<int>& ms, double budget_s = 0) {
    Order order = {.device = "cpu", .budget_s = budget_s};
    for (const int m : ms) order.problems.emplace_back(order.problems.size(), WithM(m));
    Inbox& inbox = inboxes_.emplace_back(ms.size());
    EXPECT_EQ(ErrorOf(queue_->Submit(order, inbox)), "OK");
    return inbox;
  }

  Turn Take() { return queue_->Take("cpu", absl::ZeroDuration()).value(); }

  std::vector<int> RunAll() {
    std::vector<int> ms;
    while (const std::optional<Turn> turn = queue_->Take("cpu", absl::ZeroDuration())) {
      ms.push_back(turn->job.problem().m());
      queue_->Finish(turn->job.id(), absl::OkStatus(), v1::Choice());
    }
    return ms;
  }

  const std::filesystem::path folder_ = absl::StrCat(testing::TempDir(), "hone-queue-", getpid());
  const std::unique_ptr<Database> database_ = Database::Open(folder_ / "hone.db").value();
  Metrics metrics_;
  std::deque<Inbox> inboxes_;
  std::optional<JobQueue> queue_;
};

TEST_F(Queue, AskedForJobsGoFirstThenResumedOnesThenTheMostMissed) {
  Submit({1});
  Restart();
  for (const int m : {2, 3, 3}) queue_->NoteMiss("cpu", WithM(m));
  Submit({4, 5, 4});
  EXPECT_THAT(RunAll(), testing::ElementsAre(4, 5, 1, 3, 2));
}

TEST_F(Queue, AJobLivesUntilItsLastWaiterLeaves) {
  const Inbox& first = Submit({1});
  const Inbox& second = Submit({1});
  const Turn turn = Take();
  queue_->Withdraw(first);
  EXPECT_FALSE(turn.stop.stop_requested());
  queue_->Withdraw(second);
  EXPECT_TRUE(turn.stop.stop_requested());
  Restart();
  EXPECT_THAT(RunAll(), testing::IsEmpty());
}

TEST_F(Queue, ABackgroundJobYieldsAndGoesOnLater) {
  queue_->NoteMiss("cpu", WithM(1));
  const Turn turn = Take();
  Submit({2});
  ASSERT_TRUE(turn.stop.stop_requested());
  queue_->PutBack(turn.job.id(), "");
  EXPECT_THAT(RunAll(), testing::ElementsAre(2, 1));
}

TEST_F(Queue, AWaitingJobSaysWhyAndHoldsUpNoOther) {
  Submit({1, 2});
  queue_->PutBack(Take().job.id(), "memory is short");
  EXPECT_EQ(Take().job.problem().m(), 2);
  const v1::Job waiting = queue_->List(0, 1).at(0);
  EXPECT_EQ(waiting.state(), v1::JOB_STATE_WAITING);
  EXPECT_EQ(waiting.detail(), "memory is short");
}

TEST_F(Queue, AJobThatEndsEarlyLeavesItsBudgetToTheRest) {
  Submit({1, 2}, 2e6);
  const Turn first = Take();
  EXPECT_NEAR(first.job.budget_s(), 1e6, 1e3);
  queue_->Finish(first.job.id(), absl::OkStatus());
  EXPECT_NEAR(Take().job.budget_s(), 2e6, 1e3);
}

TEST_F(Queue, IdsAreNotReusedAfterARestart) {
  Submit({1});
  RunAll();
  Restart();
  Submit({2});
  EXPECT_EQ(Take().job.id(), 2);
}

TEST_F(Queue, ASlowReaderMissesProgressButNoResult) {
  Inbox& inbox = Submit({1, 1});
  const Turn turn = Take();
  for (int i = 0; i < 100; ++i) queue_->Report(turn.job);
  queue_->Finish(turn.job.id(), absl::OkStatus(), v1::Choice());
  for (const int index : {0, 1}) {
    const Inbox::News news = inbox.Take(absl::ZeroDuration()).value();
    EXPECT_EQ(news.index, index);
    EXPECT_TRUE(std::holds_alternative<v1::Choice>(news.event));
  }
  EXPECT_TRUE(inbox.drained());
}

}  // namespace
}  // namespace hone
