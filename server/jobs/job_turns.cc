// JobQueue's methods for those who run its jobs.
#include <algorithm>
#include <utility>

#include "server/jobs/job_queue.h"
#include "tuning_db/database.h"

namespace hone {
namespace {

constexpr double kMinBudgetS = 1e-3;  // Zero would mean no limit.
constexpr std::chrono::seconds kWaitingTime(2);

}  // namespace

std::optional<Turn> JobQueue::Take(const std::string& device, absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  // Nothing signals the end of a job's waiting time, so no wait here is longer than that.
  changed_.wait_for(lock,
                    absl::ToChronoMilliseconds(std::min(timeout, absl::FromChrono(kWaitingTime))),
                    [&] { return closed_ || Next(device) != nullptr; });
  const Entry* const next = closed_ ? nullptr : Next(device);
  if (next == nullptr) return std::nullopt;
  running_[device] = next->job.id();
  return Start(*Find(next->job.id()), std::move(lock));
}

std::optional<Turn> JobQueue::TakeFrom(
    absl::string_view lane, size_t depth,
    absl::FunctionRef<bool(const std::string& device, CallId call)> wants) {
  std::unique_lock lock(mutex_);
  const auto is_ready = [&, now = Clock::now()](int64_t job) {
    const Entry& entry = unfinished_.at(job);
    return entry.not_before <= now && wants(entry.job.device(), entry.call());
  };
  for (const auto& [key, jobs] : lanes_) {
    const auto next = key.second == lane && !closed_ ? jobs.Next(is_ready, depth) : std::nullopt;
    if (next) return Start(*Find(next->job), std::move(lock));
  }
  return std::nullopt;
}

// It releases the lock, to save a look-up's job.
Turn JobQueue::Start(Entry& entry, std::unique_lock<std::mutex> lock) {
  lanes_.at(entry.lane()).Serve(entry.place());
  ShowSize(entry.job.device());
  if (!std::exchange(entry.started, true) && entry.allowance) {
    const double share = entry.weight / std::max(entry.weight, entry.allowance->unstarted_weight);
    entry.allowance->unstarted_weight -= entry.weight;
    entry.job.set_budget_s(std::max(kMinBudgetS, entry.allowance->left_s * share));
    entry.allowance->left_s -= entry.job.budget_s();
  }
  entry.job.clear_detail();
  entry.stop = {};
  Turn turn = {entry.Shown(), entry.subject, entry.stop.get_token(), entry.action, entry.call()};
  lock.unlock();
  if (!turn.job.background()) return turn;
  const std::lock_guard store_lock(store_mutex_);
  // If the disk is at fault, the job's first trial says so.
  if (!turn.stop.stop_requested()) database_.SaveJobs({&turn.job, 1}, true).IgnoreError();
  return turn;
}

std::optional<Turn> JobQueue::Peek(const std::string& device) const {
  const std::lock_guard lock(mutex_);
  const Entry* const next = Next(device);
  if (next == nullptr) return std::nullopt;
  return Turn{.job = next->job, .subject = next->subject, .action = next->action};
}

void JobQueue::Report(const v1::Job& job) {
  const std::lock_guard lock(mutex_);
  Entry* const entry = Find(job.id());
  if (entry == nullptr) return;
  const bool background = entry->job.background();
  entry->job = job;
  entry->job.set_background(background);
  entry->Tell(entry->Shown());
}

void JobQueue::OfferTurn(int64_t id) {
  const std::lock_guard lock(mutex_);
  Entry* const entry = Find(id);
  if (entry == nullptr || entry->waiters.empty()) return;
  const Lane& lane = lanes_.at(entry->lane());
  const auto is_anothers = [&](int64_t job) {
    const Entry& other = unfinished_.at(job);
    return other.call() != nullptr && other.call() != entry->call() &&
           other.not_before <= Clock::now();
  };
  if (!lane.Next(is_anothers) && !lanes_.at({entry->job.device(), kOwnLane}).Next(is_anothers))
    return;
  entry->round = lane.NextRound(entry->place().caller) + 1;
  entry->stop.request_stop();
}

void JobQueue::Publish(int64_t id, const v1::BenchResult& result) {
  const std::lock_guard lock(mutex_);
  if (const Entry* entry = Find(id)) entry->Tell(result);
}

void JobQueue::Finish(int64_t id, const absl::Status& status,
                      const std::optional<v1::Choice>& choice) {
  const std::lock_guard store_lock(store_mutex_);
  Forget({&id, 1});
  const std::lock_guard lock(mutex_);
  Entry* const entry = Find(id);
  if (entry == nullptr) return;
  if (choice) entry->Tell(*choice);
  End(*entry, status.ok() ? v1::JOB_STATE_DONE : v1::JOB_STATE_FAILED, status);
}

void JobQueue::PutBack(int64_t id, absl::string_view reason) {
  const std::lock_guard lock(mutex_);
  Entry* const entry = Find(id);
  if (entry == nullptr) return;
  std::erase_if(running_, [id](const auto& each) { return each.second == id; });
  entry->job.set_state(reason.empty() ? v1::JOB_STATE_QUEUED : v1::JOB_STATE_WAITING);
  entry->job.set_detail(std::string(reason));
  if (!reason.empty()) entry->not_before = Clock::now() + kWaitingTime;
  entry->Tell(entry->Shown());
  Enqueue(*entry);
}

void JobQueue::Keep(int64_t id, JobAction action) {
  const std::lock_guard lock(mutex_);
  Entry* const entry = Find(id);
  if (entry == nullptr) return;
  entry->lane_name = kOwnLane;
  entry->action = std::move(action);
  Enqueue(*entry);
}

void JobQueue::Wake() {
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

size_t JobQueue::OwnJobs(const std::string& device) const {
  const std::lock_guard lock(mutex_);
  const auto running = running_.find(device);
  return lanes_.at({device, kOwnLane}).size() +
         (running != running_.end() && unfinished_.contains(running->second) ? 1 : 0);
}

// Within a tier, the device's own lane goes first.
const JobQueue::Entry* JobQueue::Next(const std::string& device) const {
  const auto is_ready = [&, now = Clock::now()](int64_t job) {
    return unfinished_.at(job).not_before <= now;
  };
  std::optional<Lane::Place> first;
  for (const auto& [key, lane] : lanes_) {
    if (key.first != device || !routing_.DevicesTakeFrom(key.second)) continue;
    const std::optional<Lane::Place> next = lane.Next(is_ready);
    if (next && (!first || next->tier < first->tier)) first = next;
  }
  return first ? &unfinished_.at(first->job) : nullptr;
}

}  // namespace hone
