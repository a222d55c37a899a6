#include "server/jobs/job_queue.h"

#include <algorithm>
#include <set>
#include <utility>

#include "server/access/access.h"
#include "server/store/uploads.h"
#include "server/subjects/product_subject.h"
#include "server/telemetry/log.h"
#include "server/telemetry/metrics.h"
#include "support/status.h"
#include "support/text.h"
#include "tuning_db/database.h"

namespace hone {
namespace {

constexpr size_t kRecentJobs = 1000;
constexpr size_t kMaxQueuedForAMiss = 10'000;

}  // namespace

Lane::Place JobQueue::Entry::place() const {
  if (!waiters.empty()) return {Lane::Tier::kAwaited, round, job.id(), waiters.front().caller};
  return {resumed ? Lane::Tier::kResumed : Lane::Tier::kMissed, -misses, job.id(),
          job.caller().name()};
}

v1::Job JobQueue::Entry::Shown() const {
  v1::Job shown = job;
  shown.set_waiters(static_cast<int32_t>(waiters.size()));
  shown.set_background(job.background() && waiters.empty());
  return shown;
}

void JobQueue::Entry::Tell(const Inbox::Event& event) const {
  for (const Waiter& waiter : waiters) waiter.inbox->Post(waiter.index, event);
}

JobQueue::Entry JobQueue::MakeEntry(const v1::Caller& caller, const std::string& device,
                                    const SharedSubject& subject, const v1::SearchOptions& options,
                                    double budget_s) const {
  const SubjectKey key = subject->key();
  // A user's source never leaves the node that it was sent to.
  Entry entry = {.subject = subject,
                 .lane_name = key.kernel() != nullptr ? kOwnLane : routing_.LaneOfSearches()};
  *entry.job.mutable_problem() = ToProtoWithUpload(key);
  entry.job.set_device(device);
  if (uuids_.contains(device)) entry.job.set_device_uuid(uuids_.at(device));
  *entry.job.mutable_options() = options;
  entry.job.set_budget_s(budget_s);
  entry.key = entry.job.SerializeAsString();  // It has no map, so equal values give equal bytes.
  *entry.job.mutable_caller() = caller;
  entry.job.set_state(v1::JOB_STATE_QUEUED);
  return entry;
}

double JobQueue::DefaultBudgetS(const Subject& subject, bool unlimited) const {
  const double limit_s = absl::ToDoubleSeconds(limits_.budget);
  return unlimited ? limit_s : std::min(limit_s, subject.default_budget_s());
}

absl::Status JobQueue::Resume(std::span<const v1::Device> devices, Uploads& uploads) {
  HONE_ASSIGN_OR_RETURN(const std::vector<v1::Job> jobs, database_.Jobs());
  const std::lock_guard lock(mutex_);
  HONE_ASSIGN_OR_RETURN(last_id_, database_.LastJobId());
  for (const v1::Device& device : devices) {
    ShowSize(device.id());
    uuids_[device.id()] = device.uuid();
    metrics_.AddDevice(device.id());
  }
  for (const v1::Job& job : jobs) {
    const absl::StatusOr<SharedSubject> subject = uploads.Open(job.problem());
    const auto device = std::ranges::find_if(devices, [&job](const v1::Device& each) {
      return job.device_uuid().empty() ? each.id() == job.device()
                                       : each.uuid() == job.device_uuid();
    });
    const auto id = device == devices.end() ? routing_.Elsewhere(job.device()) : device->id();
    if (!subject.ok() || !id || (job.problem().has_kernel() && device == devices.end())) continue;
    Entry entry = MakeEntry(job.caller(), *id, *subject, job.options(), job.budget_s());
    entry.job = job;
    entry.job.set_device(*id);
    entry.job.set_state(v1::JOB_STATE_QUEUED);
    entry.resumed = true;
    Insert(std::move(entry));
  }
  if (!unfinished_.empty())
    Log(LogLevel::kInfo, "resuming ", Counted(std::ssize(unfinished_), "job"));
  if (const int64_t absent = std::ssize(jobs) - std::ssize(unfinished_); absent > 0) {
    Log(LogLevel::kWarning, "keeping ", Counted(absent, "job"), " for devices that are not in use");
  }
  return absl::OkStatus();
}

// Sets `ids` to the job of each problem, and returns the jobs that do not exist yet.
std::vector<JobQueue::Entry> JobQueue::NewEntries(const Order& order, std::vector<int64_t>& ids) {
  const bool unlimited = order.options.exhaustive() || order.unlimited;
  const double share_s = order.budget_s / static_cast<double>(order.problems.size());
  const auto allowance = order.budget_s > 0 ? std::make_shared<Allowance>() : nullptr;
  std::vector<Entry> entries;
  absl::flat_hash_map<std::string, int64_t> new_ids;
  for (const auto& [index, subject, weight, action] : order.problems) {
    const double budget_s = order.budget_s > 0 ? share_s : DefaultBudgetS(*subject, unlimited);
    Entry entry = MakeEntry(order.caller, order.device, subject, order.options, budget_s);
    int64_t& id = new_ids[entry.key];
    if (action) {
      entry.key.clear();
      entry.lane_name = kOwnLane;
    }
    const std::lock_guard lock(mutex_);
    if (const Entry* twin = FindTwin(entry.key)) id = twin->job.id();
    if (id == 0) {
      entry.job.set_id(id = ++last_id_);
      entry.action = action;
      entry.allowance = allowance;
      entry.weight = weight;
      if (allowance) allowance->unstarted_weight += weight;
      entries.push_back(std::move(entry));
    }
    ids.push_back(id);
  }
  if (allowance) allowance->left_s = order.budget_s;
  return entries;
}

absl::Status JobQueue::Submit(const Order& order, Inbox& inbox) {
  if (order.problems.empty()) return absl::OkStatus();
  const std::lock_guard store_lock(store_mutex_);
  std::vector<int64_t> ids;
  std::vector<Entry> entries = NewEntries(order, ids);
  std::vector<v1::Job> jobs;
  for (const Entry& entry : entries) jobs.push_back(entry.job);
  {
    const std::lock_guard lock(mutex_);
    HONE_RETURN_IF_ERROR(CheckRoom(order.caller.name(), entries.size()));
    // A look-up's job is not on disk yet.
    for (const int64_t id : ids) {
      const Entry* twin = Find(id);
      if (twin != nullptr && twin->job.background()) jobs.push_back(twin->job);
    }
  }
  HONE_RETURN_IF_ERROR(database_.SaveJobs(jobs, /*resumable=*/!order.problems.front().action));

  const std::lock_guard lock(mutex_);
  for (Entry& entry : entries) Insert(std::move(entry));
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    Join(*Find(ids[i]), {&inbox, order.problems[i].index, order.caller.name()}, i);
  }
  inbox.Post(order.problems.front().index, Find(ids.front())->Shown());
  Entry* const running = Find(running_[order.device]);
  const bool needs_device = routing_.DevicesTakeFrom(Find(ids.front())->lane_name);
  if (running != nullptr && running->waiters.empty() && needs_device) running->stop.request_stop();
  return absl::OkStatus();
}

absl::Status JobQueue::CheckRoom(const std::string& caller, size_t jobs) const {
  size_t all = jobs;
  size_t own = jobs;
  for (const auto& [key, lane] : lanes_) {
    all += lane.size();
    own += lane.SizeOf(caller);
  }
  const bool own_fit = std::cmp_less_equal(own, limits_.jobs_per_caller);
  if (jobs == 0 || (own_fit && std::cmp_less_equal(all, limits_.jobs))) return absl::OkStatus();
  return ResourceExhausted(own_fit ? "honed" : caller, " would have more than ",
                           Counted(own_fit ? limits_.jobs : limits_.jobs_per_caller, "job"),
                           " queued; wait for some to end, or raise --max-jobs",
                           own_fit ? "" : "-per-caller");
}

// A job that several calls wait for takes the earliest of their places.
void JobQueue::Join(Entry& entry, const Waiter& waiter, int64_t position) {
  const Lane& lane = lanes_.at(entry.lane());
  const bool sooner =
      entry.waiters.empty() || position < entry.round - lane.NextRound(entry.place().caller);
  Rerank(entry, [&] {
    entry.waiters.insert(sooner ? entry.waiters.begin() : entry.waiters.end(), waiter);
    if (sooner) entry.round = lane.NextRound(waiter.caller) + position;
  });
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
      Rerank(entry, [&] {
        const bool led = is_mine(entry.waiters.front());
        std::erase_if(entry.waiters, is_mine);
        if (led) entry.round = lanes_.at(entry.lane()).NextRound(entry.place().caller);
      });
      if (entry.waiters.empty() && !entry.job.background() && !closed_) ids.push_back(id);
    }
    for (const int64_t id : ids) {
      End(*Find(id), v1::JOB_STATE_CANCELLED, absl::CancelledError("its last client left"));
    }
  }
  if (!ids.empty()) {
    const LogField first("job", ids.front());
    Log(LogLevel::kInfo, "cancelled ", Counted(std::ssize(ids), "job"), " whose last client left");
  }
  Forget(ids);
}

absl::Status JobQueue::NoteMiss(const v1::Caller& caller, const std::string& device,
                                const Problem& problem) {
  const SharedSubject subject = SubjectOf(problem);
  Entry entry = MakeEntry(caller, device, subject, {}, DefaultBudgetS(*subject));
  const std::lock_guard lock(mutex_);
  return QueueInBackground(std::move(entry));
}

void JobQueue::NoteStale(const v1::Caller& owner, const std::string& device, const Problem& problem,
                         const v1::SearchOptions& options) {
  const SharedSubject subject = SubjectOf(problem);
  Entry entry = MakeEntry(owner, device, subject, options, DefaultBudgetS(*subject));
  const std::lock_guard lock(mutex_);
  const auto [noted, is_new] = stale_keys_.insert(entry.key);
  if (is_new && !QueueInBackground(std::move(entry)).ok()) stale_keys_.erase(noted);
}

absl::Status JobQueue::QueueInBackground(Entry entry) {
  if (Entry* twin = FindTwin(entry.key)) {
    Rerank(*twin, [twin] { ++twin->misses; });
    return absl::OkStatus();
  }
  if (lanes_.at(entry.lane()).size() >= kMaxQueuedForAMiss) {
    return ResourceExhausted("device ", entry.job.device(), " has ", WithCommas(kMaxQueuedForAMiss),
                             " jobs queued; wait for some to end");
  }
  HONE_RETURN_IF_ERROR(CheckRoom(entry.job.caller().name(), 1));
  entry.job.set_id(++last_id_);
  entry.job.set_background(true);
  entry.misses = 1;
  Insert(std::move(entry));
  return absl::OkStatus();
}

absl::StatusOr<v1::Job> JobQueue::Cancel(const v1::Caller& caller, int64_t id) {
  const std::lock_guard store_lock(store_mutex_);
  std::unique_lock lock(mutex_);
  if (recent_.contains(id)) {
    return absl::FailedPreconditionError(absl::StrCat("id: job ", id, " has ended already"));
  }
  Entry* const entry = Find(id);
  if (entry == nullptr) {
    return absl::NotFoundError(absl::StrCat("id: there is no job ", id, "; list the jobs"));
  }
  const auto is_own = [&caller](const Waiter& each) { return each.caller == caller.name(); };
  if (!IsCaller(caller, entry->place().caller) || !std::ranges::all_of(entry->waiters, is_own)) {
    HONE_RETURN_IF_ERROR(RequireRole(caller, v1::ROLE_ADMIN, "cancelling another caller's job"));
  }
  v1::Job job = End(*entry, v1::JOB_STATE_CANCELLED,
                    absl::CancelledError(absl::StrCat("job ", id, " was cancelled")));
  lock.unlock();
  const LogField field("job", id);
  Log(LogLevel::kInfo, "cancelled");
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
    jobs.emplace_back().ParseFromString(each->second);
  }
  std::ranges::sort(jobs, {}, &v1::Job::id);
  jobs.resize(std::min(jobs.size(), count));
  return jobs;
}

void JobQueue::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const auto& [device, id] : running_) {
    if (Entry* running = Find(id)) running->stop.request_stop();
  }
  changed_.notify_all();
}

bool JobQueue::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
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
  lanes_[entry.lane()].Add(entry.place());
  ShowSize(entry.job.device());
  changed_.notify_all();
}

// False if the job is running.
bool JobQueue::Dequeue(const Entry& entry) {
  const bool was_queued = lanes_.at(entry.lane()).Remove(entry.place());
  ShowSize(entry.job.device());
  return was_queued;
}

void JobQueue::Rerank(Entry& entry, absl::FunctionRef<void()> change) {
  const bool was_queued = Dequeue(entry);
  change();
  if (was_queued) Enqueue(entry);
}

void JobQueue::ShowSize(const std::string& device) {
  size_t size = 0;
  for (const absl::string_view lane : std::set{kOwnLane, routing_.LaneOfSearches()})
    size += lanes_[{device, lane}].size();
  metrics_.SetQueuedJobs(device, size);
}

v1::Job JobQueue::End(Entry& entry, v1::JobState state, const absl::Status& status) {
  Dequeue(entry);
  entry.stop.request_stop();
  if (entry.allowance && entry.started) {
    entry.allowance->left_s += entry.job.budget_s() - entry.job.elapsed_s();
  } else if (entry.allowance) {
    entry.allowance->unstarted_weight -= entry.weight;
  }
  v1::Job job = entry.job;
  job.set_state(state);
  job.set_detail(std::string(status.message()));
  metrics_.CountFinishedJob(job);
  if (!status.ok()) entry.Tell(status);
  for (const Waiter& waiter : entry.waiters) waiter.inbox->Close(waiter.index);
  if (FindTwin(entry.key) == &entry) ids_by_key_.erase(entry.key);
  unfinished_.erase(job.id());
  if (recent_.size() == kRecentJobs) recent_.erase(recent_.begin());
  recent_[job.id()] = job.SerializeAsString();
  return job;
}

void JobQueue::Forget(std::span<const int64_t> ids) {
  if (const absl::Status status = database_.RemoveJobs(ids); !status.ok()) {
    Log(LogLevel::kWarning, "ended jobs will run again after a restart: ", status.message());
  }
}

}  // namespace hone
