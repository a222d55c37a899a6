// The jobs of all devices: who waits for them, and whose turn it is.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "server/jobs/inbox.h"
#include "server/jobs/lane.h"
#include "server/jobs/limits.h"
#include "server/jobs/routing.h"
#include "server/search/subject.h"

namespace hone {

class Database;
class JobRun;
class Metrics;
class Uploads;

// What a job does in place of a plain search, such as a bench. It may set a choice as its result.
using JobAction = std::function<absl::Status(JobRun&, std::optional<v1::Choice>&)>;

struct OrderedProblem {
  int index = 0;  // Its position in the request.
  SharedSubject subject;
  double weight = 1;  // Above zero. Its share of the budget is in proportion.
  JobAction action;
};

// What one call asks of one device. All of it has been checked.
struct Order {
  v1::Caller caller;
  std::string device;  // Its id, or a name that the Routing serves elsewhere.
  std::vector<OrderedProblem> problems;
  v1::SearchOptions options;
  double budget_s = 0;     // For all the problems together. Zero for the default.
  bool unlimited = false;  // The default is then the daemon's limit, as for an exhaustive search.
};

// Equal for the jobs of one call, and null for those that nobody waits for.
using CallId = const void*;

// A job, as its device takes it.
struct Turn {
  v1::Job job;
  SharedSubject subject;
  std::stop_token stop;
  JobAction action;
  CallId call = nullptr;
};

// Jobs run in the order of their Lane, and one that is awaited interrupts one that is not.
// Thread-safe.
class JobQueue {
 public:
  JobQueue(Database& database, Metrics& metrics, const Limits& limits, const Routing& routing)
      : database_(database), metrics_(metrics), limits_(limits), routing_(routing) {}

  // Queues the jobs that the last daemon left unfinished on these devices. Call it first.
  absl::Status Resume(std::span<const v1::Device> devices, Uploads& uploads);

  // Joins equal jobs that are unfinished, and queues the rest; or past a limit, none. The inbox
  // must last until it is drained or withdrawn.
  absl::Status Submit(const Order& order, Inbox& inbox);

  // Cancels the jobs that only this inbox asked for.
  void Withdraw(const Inbox& inbox);

  // Touches no disk, and waits for no commit. Past a limit, it queues nothing and names it.
  absl::Status NoteMiss(const v1::Caller& caller, const std::string& device,
                        const Problem& problem);

  // The same for a stale choice, but only once: its successor may be stale too, if another host
  // made it.
  void NoteStale(const v1::Caller& owner, const std::string& device, const Problem& problem,
                 const v1::SearchOptions& options);

  // Only an admin may cancel a job that is another caller's, or that another waits for.
  absl::StatusOr<v1::Job> Cancel(const v1::Caller& caller, int64_t id);

  // Unfinished and recent jobs, by rising id.
  std::vector<v1::Job> List(int64_t after_id, size_t count) const;

  // Stops the running jobs. They and the queued ones stay in the database, for the next daemon.
  void Close();
  bool closed() const;

  // The rest is in job_turns.cc, for those who take jobs; each device has one thread that does.
  // A turn ends with Finish() or PutBack(). News of a job that has been cancelled meanwhile is
  // dropped.

  // Nothing if `timeout` passes first, or the queue is closed.
  std::optional<Turn> Take(const std::string& device, absl::Duration timeout);
  // The job that Take() would give next, which stays queued.
  std::optional<Turn> Peek(const std::string& device) const;
  void Report(const v1::Job& job);
  // Stops the job if another call waits for its device.
  void OfferTurn(int64_t id);
  void Publish(int64_t id, const v1::BenchResult& result);
  void Finish(int64_t id, const absl::Status& status, const std::optional<v1::Choice>& choice = {});
  // With a `reason`, the job is shown as waiting, and sits out for a while.
  void PutBack(int64_t id, absl::string_view reason);

  // The next job that is wanted, given its device and its call, from any device's lane of this
  // name. It is among its caller's first `depth`, and does not occupy the device.
  std::optional<Turn> TakeFrom(
      absl::string_view lane, size_t depth,
      absl::FunctionRef<bool(const std::string& device, CallId call)> wants);
  // Puts a job back, for its own device to end by an action.
  void Keep(int64_t id, JobAction action);
  // Has idle devices ask the Routing again.
  void Wake();
  // Those that run on the device, or wait in its own lane.
  size_t OwnJobs(const std::string& device) const;

 private:
  using Clock = std::chrono::steady_clock;
  using LaneKey = std::pair<std::string, absl::string_view>;  // A device, and its lane's name.

  // A call's budget. Its jobs share what is left, so one that ends early leaves more to the rest.
  struct Allowance {
    double left_s = 0;
    double unstarted_weight = 0;
  };

  struct Waiter {
    Inbox* inbox;
    int index;
    std::string caller;
  };

  struct Entry {
    v1::Job job;
    SharedSubject subject;
    std::string key;  // Equal for equal jobs. Empty for an action, which is never joined.
    JobAction action;
    std::shared_ptr<Allowance> allowance;
    double weight = 1;
    std::vector<Waiter> waiters;
    int64_t round = 0;  // Among the jobs of the first waiter's caller.
    bool resumed = false;
    absl::string_view lane_name;
    bool started = false;
    int64_t misses = 0;
    Clock::time_point not_before;
    std::stop_source stop;

    Lane::Place place() const;
    LaneKey lane() const { return {job.device(), lane_name}; }
    CallId call() const { return waiters.empty() ? nullptr : waiters.front().inbox; }
    v1::Job Shown() const;
    void Tell(const Inbox::Event& event) const;
  };

  Entry MakeEntry(const v1::Caller& caller, const std::string& device, const SharedSubject& subject,
                  const v1::SearchOptions& options, double budget_s) const;
  double DefaultBudgetS(const Subject& subject, bool unlimited = false) const;
  std::vector<Entry> NewEntries(const Order& order, std::vector<int64_t>& ids);

  // These need `mutex_`.
  Entry* Find(int64_t id);
  Entry* FindTwin(const std::string& key);
  absl::Status CheckRoom(const std::string& caller, size_t jobs) const;
  absl::Status QueueInBackground(Entry entry);
  void Join(Entry& entry, const Waiter& waiter, int64_t position);
  void Insert(Entry entry);
  void Enqueue(const Entry& entry);
  bool Dequeue(const Entry& entry);
  void Rerank(Entry& entry, absl::FunctionRef<void()> change);
  const Entry* Next(const std::string& device) const;
  Turn Start(Entry& entry, std::unique_lock<std::mutex> lock);
  void ShowSize(const std::string& device);
  v1::Job End(Entry& entry, v1::JobState state, const absl::Status& status);

  void Forget(std::span<const int64_t> ids);

  Database& database_;
  Metrics& metrics_;
  const Limits limits_;
  const Routing& routing_;
  std::map<std::string, std::string> uuids_;  // By id. Fixed by Resume().

  // Held around every change that is also written to the database, and taken before `mutex_`.
  std::mutex store_mutex_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<int64_t, Entry> unfinished_;
  // Serialised, since a message's many small blocks would each pin a page of the heap.
  std::map<int64_t, std::string> recent_;
  absl::flat_hash_map<std::string, int64_t> ids_by_key_;
  absl::flat_hash_set<std::string> stale_keys_;
  std::map<LaneKey, Lane> lanes_;
  std::map<std::string, int64_t> running_;  // A job's id, by its device.
  int64_t last_id_ = 0;
  bool closed_ = false;
};

}  // namespace hone
