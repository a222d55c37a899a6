#include "server/jobs/job_queue.h"

#include <algorithm>
#include <utility>

#include "server/metrics/log.h"
#include "server/metrics/metrics.h"
#include "support/status.h"
#include "tuning_db/database.h"

namespace hone {
namespace {

constexpr double kDefaultBudgetS = 5;
constexpr double kLeastBudgetS = 1e-3;  // Zero would mean no limit.
constexpr size_t kRecentJobs = 1000;
constexpr size_t kMostQueuedForAMiss = 10'000;
constexpr std::chrono::seconds kWaitingTime(2);

}  // namespace

JobQueue::Rank JobQueue::Entry::rank() const {
  if (!waiters.empty()) return {0, 0, job.id()};
  return {resumed ? 1 : 2, -misses, job.id()};
}

v1::Job JobQueue::Entry::Shown() const {
  v1::Job shown = job;
  shown.set_waiters(static_cast<int32_t>(waiters.size()));
  shown.set_background(job.background() && waiters.empty());
  return shown;
}

void JobQueue::Entry::Tell(const Inbox::Event& event) const {
  for (const auto& [inbox, index] : waiters) inbox->Post(index, event);
}

JobQueue::Entry JobQueue::MakeEntry(const std::string& device, const Problem& problem,
                                    const v1::SearchOptions& options, double budget_s) {
  Entry entry = {.problem = problem};
  *entry.job.mutable_problem() = ToProto(problem);
  entry.job.set_device(device);
  *entry.job.mutable_options() = options;
  entry.job.set_budget_s(budget_s);
  entry.key = entry.job.SerializeAsString();  // It has no map, so equal values give equal bytes.
  entry.job.set_state(v1::JOB_STATE_QUEUED);
  return entry;
}

absl::Status JobQueue::Resume(std::span<const v1::Device> devices) {
  HONE_ASSIGN_OR_RETURN(const std::vector<v1::Job> jobs, database_.Jobs());
  const std::lock_guard lock(mutex_);
  HONE_ASSIGN_OR_RETURN(last_id_, database_.LastJobId());
  for (const v1::Device& device : devices) {
    lanes_.try_emplace(device.id());
    metrics_.SetQueuedJobs(device.id(), 0);
  }
  for (const v1::Job& job : jobs) {
    const absl::StatusOr<Problem> problem = ProblemFromProto(job.problem());
    if (!problem.ok() || !lanes_.contains(job.device())) continue;
    Entry entry = MakeEntry(job.device(), *problem, job.options(), job.budget_s());
    entry.job = job;
    entry.job.set_state(v1::JOB_STATE_QUEUED);
    entry.resumed = true;
    Insert(std::move(entry));
  }
  if (!unfinished_.empty()) Log(LogLevel::kInfo, "resuming ", unfinished_.size(), " jobs");
  return absl::OkStatus();
}

// Sets `ids` to the job of each problem, and returns the jobs that do not exist yet.
std::vector<JobQueue::Entry> JobQueue::NewEntries(const Order& order, std::vector<int64_t>& ids) {
  const bool unlimited = order.options.exhaustive() || order.bench_configs.has_value();
  const double share_s = order.budget_s / static_cast<double>(order.problems.size());
  const double budget_s = order.budget_s > 0 ? share_s : (unlimited ? 0 : kDefaultBudgetS);
  const auto allowance = order.budget_s > 0 ? std::make_shared<Allowance>() : nullptr;
  std::vector<Entry> entries;
  absl::flat_hash_map<std::string, int64_t> new_ids;
  for (const auto& [index, problem] : order.problems) {
    Entry entry = MakeEntry(order.device, problem, order.options, budget_s);
    int64_t& id = new_ids[entry.key];
    if (order.bench_configs) entry.key.clear();
    const std::lock_guard lock(mutex_);
    if (const Entry* twin = FindTwin(entry.key)) id = twin->job.id();
    if (id == 0) {
      entry.job.set_id(id = ++last_id_);
      entry.bench_configs = order.bench_configs;
      entry.allowance = allowance;
      entries.push_back(std::move(entry));
    }
    ids.push_back(id);
  }
  if (allowance) *allowance = {.budget_s = order.budget_s, .unstarted_jobs = entries.size()};
  return entries;
}

absl::Status JobQueue::Submit(const Order& order, Inbox& inbox) {
  if (order.problems.empty()) return absl::OkStatus();
  const std::lock_guard store_lock(store_mutex_);
  std::vector<int64_t> ids;
  std::vector<Entry> entries = NewEntries(order, ids);
  std::vector<v1::Job> jobs;
  jobs.reserve(entries.size());
  for (const Entry& entry : entries) jobs.push_back(entry.job);
  HONE_RETURN_IF_ERROR(database_.SaveJobs(jobs, /*resumable=*/!order.bench_configs));

  const std::lock_guard lock(mutex_);
  for (Entry& entry : entries) Insert(std::move(entry));
  for (size_t i = 0; i < ids.size(); ++i) {
    Entry& entry = *Find(ids[i]);
    Rerank(entry, [&] { entry.waiters.push_back({&inbox, order.problems[i].first}); });
  }
  inbox.Post(order.problems.front().first, Find(ids.front())->Shown());
  Entry* const running = Find(lanes_.at(order.device).running);
  if (running != nullptr && running->waiters.empty()) running->stop.request_stop();
  return absl::OkStatus();
}

void JobQueue::Withdraw(const Inbox& inbox) {
  const std::lock_guard store_lock(store_mutex_);
  std::vector<int64_t> ids;
  {
    const std::lock_guard lock(mutex_);
    const auto is_mine = [&inbox](const Waiter& waiter) { return waiter.inbox == &inbox; };
    for (auto& [id, each] : unfinished_) {
      Entry& entry = each;
      if (std::ranges::none_of(entry.waiters, is_mine)) continue;
      Rerank(entry, [&] { std::erase_if(entry.waiters, is_mine); });
      if (entry.waiters.empty() && !entry.job.background() && !closed_) ids.push_back(id);
    }
    for (const int64_t id : ids) {
      End(*Find(id), v1::JOB_STATE_CANCELLED, absl::CancelledError("its last client left"));
    }
  }
  Forget(ids);
}

void JobQueue::NoteMiss(const std::string& device, const Problem& problem) {
  Entry entry = MakeEntry(device, problem, {}, kDefaultBudgetS);
  const std::lock_guard lock(mutex_);
  if (Entry* twin = FindTwin(entry.key)) return Rerank(*twin, [twin] { ++twin->misses; });
  if (lanes_.at(device).queued.size() >= kMostQueuedForAMiss) return;
  entry.job.set_id(++last_id_);
  entry.job.set_background(true);
  entry.misses = 1;
  Insert(std::move(entry));
}

absl::StatusOr<v1::Job> JobQueue::Cancel(int64_t id) {
  const std::lock_guard store_lock(store_mutex_);
  std::unique_lock lock(mutex_);
  if (recent_.contains(id)) {
    return absl::FailedPreconditionError(absl::StrCat("id: job ", id, " has ended already"));
  }
  Entry* const entry = Find(id);
  if (entry == nullptr) {
    return absl::NotFoundError(absl::StrCat("id: there is no job ", id, "; list the jobs"));
  }
  v1::Job job = End(*entry, v1::JOB_STATE_CANCELLED,
                    absl::CancelledError(absl::StrCat("job ", id, " was cancelled")));
  lock.unlock();
  Forget({&id, 1});
  return job;
}

std::vector<v1::Job> JobQueue::List(int64_t after_id, size_t count) const {
  std::vector<v1::Job> jobs;
  const std::lock_guard lock(mutex_);
  for (auto each = unfinished_.upper_bound(after_id);
       each != unfinished_.end() && jobs.size() < count; ++each) {
    jobs.push_back(each->second.Shown());
  }
  for (auto each = recent_.upper_bound(after_id); each != recent_.end(); ++each) {
    jobs.push_back(each->second);
  }
  std::ranges::sort(jobs, {}, &v1::Job::id);
  jobs.resize(std::min(jobs.size(), count));
  return jobs;
}

void JobQueue::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const auto& [device, lane] : lanes_) {
    if (Entry* running = Find(lane.running)) running->stop.request_stop();
  }
  changed_.notify_all();
}

bool JobQueue::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

std::optional<Turn> JobQueue::Take(const std::string& device, absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  // Nothing signals the end of a job's waiting time, so no wait here is longer than that.
  changed_.wait_for(lock,
                    absl::ToChronoMilliseconds(std::min(timeout, absl::FromChrono(kWaitingTime))),
                    [&] { return closed_ || Next(device) != nullptr; });
  const Entry* const next = closed_ ? nullptr : Next(device);
  if (next == nullptr) return std::nullopt;
  Entry& entry = *Find(next->job.id());
  Dequeue(entry);
  lanes_.at(device).running = entry.job.id();
  if (const std::shared_ptr<Allowance> allowance = std::exchange(entry.allowance, nullptr)) {
    const std::chrono::duration<double> spent = Clock::now() - allowance->start;
    const auto jobs = static_cast<double>(allowance->unstarted_jobs--);
    entry.job.set_budget_s(std::max(kLeastBudgetS, (allowance->budget_s - spent.count()) / jobs));
  }
  entry.job.clear_detail();
  entry.stop = {};
  Turn turn = {entry.job, entry.problem, entry.bench_configs, entry.stop.get_token()};
  lock.unlock();

  if (turn.job.background()) {
    const std::lock_guard store_lock(store_mutex_);
    // If the disk is at fault, the job's first trial says so.
    if (!turn.stop.stop_requested()) database_.SaveJobs({&turn.job, 1}, true).IgnoreError();
  }
  return turn;
}

std::optional<Turn> JobQueue::Peek(const std::string& device) const {
  const std::lock_guard lock(mutex_);
  const Entry* const next = Next(device);
  if (next == nullptr) return std::nullopt;
  return Turn{next->job, next->problem, next->bench_configs};
}

void JobQueue::Report(const v1::Job& job) {
  const std::lock_guard lock(mutex_);
  Entry* const entry = Find(job.id());
  if (entry == nullptr) return;
  entry->job = job;
  entry->Tell(entry->Shown());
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
  lanes_.at(entry->job.device()).running = 0;
  entry->job.set_state(reason.empty() ? v1::JOB_STATE_QUEUED : v1::JOB_STATE_WAITING);
  entry->job.set_detail(std::string(reason));
  if (!reason.empty()) entry->not_before = Clock::now() + kWaitingTime;
  entry->Tell(entry->Shown());
  Enqueue(*entry);
}

JobQueue::Entry* JobQueue::Find(int64_t id) {
  const auto found = unfinished_.find(id);
  return found == unfinished_.end() ? nullptr : &found->second;
}

JobQueue::Entry* JobQueue::FindTwin(const std::string& key) {
  const auto found = ids_by_key_.find(key);
  return found == ids_by_key_.end() ? nullptr : Find(found->second);
}

void JobQueue::Insert(Entry entry) {
  const int64_t id = entry.job.id();
  if (!entry.key.empty()) ids_by_key_[entry.key] = id;
  Enqueue(unfinished_.emplace(id, std::move(entry)).first->second);
}

void JobQueue::Enqueue(const Entry& entry) {
  std::set<Rank>& queued = lanes_.at(entry.job.device()).queued;
  queued.insert(entry.rank());
  metrics_.SetQueuedJobs(entry.job.device(), queued.size());
  changed_.notify_all();
}

// False if the job is running.
bool JobQueue::Dequeue(const Entry& entry) {
  std::set<Rank>& queued = lanes_.at(entry.job.device()).queued;
  const bool was_queued = queued.erase(entry.rank()) > 0;
  metrics_.SetQueuedJobs(entry.job.device(), queued.size());
  return was_queued;
}

void JobQueue::Rerank(Entry& entry, absl::FunctionRef<void()> change) {
  const bool was_queued = Dequeue(entry);
  change();
  if (was_queued) Enqueue(entry);
}

const JobQueue::Entry* JobQueue::Next(const std::string& device) const {
  const Clock::time_point now = Clock::now();
  for (const Rank& rank : lanes_.at(device).queued) {
    const Entry& entry = unfinished_.at(std::get<2>(rank));
    if (entry.not_before <= now) return &entry;
  }
  return nullptr;
}

v1::Job JobQueue::End(Entry& entry, v1::JobState state, const absl::Status& status) {
  Dequeue(entry);
  entry.stop.request_stop();
  if (entry.allowance) --entry.allowance->unstarted_jobs;
  v1::Job job = entry.job;
  job.set_state(state);
  job.set_detail(std::string(status.message()));
  metrics_.CountFinishedJob(job);
  if (!status.ok()) entry.Tell(status);
  for (const auto& [inbox, index] : entry.waiters) inbox->Close(index);
  if (FindTwin(entry.key) == &entry) ids_by_key_.erase(entry.key);
  unfinished_.erase(job.id());
  if (recent_.size() == kRecentJobs) recent_.erase(recent_.begin());
  recent_[job.id()] = job;
  return job;
}

void JobQueue::Forget(std::span<const int64_t> ids) {
  if (const absl::Status status = database_.RemoveJobs(ids); !status.ok()) {
    Log(LogLevel::kWarning, "ended jobs will run again after a restart: ", status.message());
  }
}

}  // namespace hone
