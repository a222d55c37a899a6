#include "server/jobs/job_queue.h"

#include "server/fleet/shared_lane.h"
#include "server/store/uploads.h"
#include "server/subjects/product_subject.h"
#include "server/telemetry/metrics.h"
#include "tests/problems.h"
#include "tuning_db/database.h"

namespace hone {
namespace {

const Routing kAlone;

class Queue : public testing::Test {
 protected:
  Queue() { Restart(); }
  ~Queue() override { std::filesystem::remove_all(folder_); }

  void Restart(const Routing& routing = kAlone) {
    v1::Device device;
    device.set_id("cpu");
    queue_.emplace(*database_, metrics_, limits_, routing);
    ASSERT_EQ(ErrorOf(queue_->Resume({&device, 1}, uploads_)), "OK");
  }

  static Problem WithM(int m) { return TestProblem(absl::StrCat(m, "x8x8")); }

  static v1::Caller Named(const std::string& name, v1::Role role = v1::ROLE_TUNE) {
    v1::Caller caller;
    caller.set_name(name);
    caller.set_role(role);
    return caller;
  }

  absl::Status TryToSubmit(const std::string& caller, const std::vector<int>& ms,
                           double budget_s = 0) {
    Order order = {.caller = Named(caller), .device = "cpu", .budget_s = budget_s};
    for (const int m : ms)
      order.problems.push_back({static_cast<int>(order.problems.size()), SubjectOf(WithM(m))});
    return queue_->Submit(order, inboxes_.emplace_back(ms.size()));
  }

  Inbox& Submit(const std::vector<int>& ms, double budget_s = 0,
                const std::string& caller = "ann") {
    EXPECT_EQ(ErrorOf(TryToSubmit(caller, ms, budget_s)), "OK");
    return inboxes_.back();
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
  Uploads uploads_{folder_ / "hone.db", *database_, 1 << 20};
  Metrics metrics_;
  Limits limits_;
  SharedLane shared_;
  std::deque<Inbox> inboxes_;
  std::optional<JobQueue> queue_;
};

TEST_F(Queue, AskedForJobsGoFirstThenResumedOnesThenTheMostMissed) {
  Submit({1});
  Restart();
  for (const int m : {2, 3, 3}) EXPECT_TRUE(queue_->NoteMiss(Named("ann"), "cpu", WithM(m)).ok());
  Submit({4, 5, 4});
  EXPECT_THAT(RunAll(), testing::ElementsAre(4, 5, 1, 3, 2));
}

TEST_F(Queue, CallersTakeTurnsHoweverManyCallsOneMakes) {
  for (const int m : {1, 2, 3}) Submit({m});
  Submit({10, 11}, 0, "bob");
  EXPECT_THAT(RunAll(), testing::ElementsAre(1, 10, 2, 11, 3));
}

TEST_F(Queue, OneCallersCallsTakeTurnsToo) {
  Submit({1, 2, 3, 4, 5});
  queue_->Finish(Take().job.id(), absl::OkStatus());
  Submit({10});
  EXPECT_THAT(RunAll(), testing::ElementsAre(2, 10, 3, 4, 5));
}

TEST_F(Queue, AJoinedJobTakesTheEarlierPlace) {
  Submit({1, 2, 3, 4, 5});
  Submit({5}, 0, "bob");
  EXPECT_THAT(RunAll(), testing::ElementsAre(1, 5, 2, 3, 4));
}

TEST_F(Queue, ALongJobGivesWayOnlyToAnotherCall) {
  Submit({1, 2});
  const Turn turn = Take();
  queue_->OfferTurn(turn.job.id());
  EXPECT_FALSE(turn.stop.stop_requested());
  Submit({10});
  queue_->OfferTurn(turn.job.id());
  ASSERT_TRUE(turn.stop.stop_requested());
  queue_->PutBack(turn.job.id(), "");
  EXPECT_THAT(RunAll(), testing::ElementsAre(2, 10, 1));
}

TEST_F(Queue, PastALimitNothingOfARequestIsQueued) {
  limits_ = {.jobs = 5, .jobs_per_caller = 3};
  Restart();
  Submit({1, 2});
  EXPECT_THAT(ErrorOf(TryToSubmit("ann", {3, 4})), testing::HasSubstr("--max-jobs-per-caller"));
  Submit({1, 10, 11, 12}, 0, "bob");
  EXPECT_TRUE(absl::IsResourceExhausted(TryToSubmit("cy", {20})));
  EXPECT_TRUE(absl::IsResourceExhausted(queue_->NoteMiss(Named("cy"), "cpu", WithM(21))));
  Restart();
  EXPECT_THAT(RunAll(), testing::ElementsAre(1, 2, 10, 11, 12));
}

TEST_F(Queue, OnlyAnAdminCancelsWhatOthersWaitFor) {
  Submit({1, 2});
  Submit({2}, 0, "bob");
  EXPECT_TRUE(absl::IsPermissionDenied(queue_->Cancel(Named("bob"), 1).status()));
  for (const char* name : {"ann", "bob"}) {
    EXPECT_TRUE(absl::IsPermissionDenied(queue_->Cancel(Named(name), 2).status()));
  }
  EXPECT_EQ(ErrorOf(queue_->Cancel(Named("ann"), 1)), "OK");
  EXPECT_EQ(ErrorOf(queue_->Cancel(Named("root", v1::ROLE_ADMIN), 2)), "OK");
}

TEST_F(Queue, ALookUpsJobSurvivesARestartOnceItIsAwaited) {
  EXPECT_TRUE(queue_->NoteMiss(Named("bob"), "cpu", WithM(1)).ok());
  Submit({1});
  Restart();
  EXPECT_THAT(RunAll(), testing::ElementsAre(1));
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
  EXPECT_TRUE(queue_->NoteMiss(Named("ann"), "cpu", WithM(1)).ok());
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

TEST_F(Queue, ADeviceTakesARoutedSearchOnlyWhenTheRoutingSaysSo) {
  Restart(shared_);
  Submit({1, 2, 3});
  EXPECT_THAT(RunAll(), testing::IsEmpty());
  EXPECT_EQ(queue_->OwnJobs("cpu"), 0);
  const auto any = [](const std::string&, CallId) { return true; };
  EXPECT_EQ(queue_->TakeFrom(SharedLane::kName, 1, any).value().job.problem().m(), 1);
  const Turn second = queue_->TakeFrom(SharedLane::kName, 1, any).value();
  queue_->Keep(second.job.id(), [](auto&, auto&) { return absl::OkStatus(); });
  EXPECT_EQ(queue_->OwnJobs("cpu"), 1);
  shared_.SetBrokerAway(true);
  EXPECT_THAT(RunAll(), testing::ElementsAre(2, 3));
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
