// The core of the C++ and Python clients.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "client/lib/entry_table.h"
#include "client/lib/resolver.h"
#include "client/lib/router.h"
#include "support/forks.h"

namespace hone::client {

// As Client. A call on a known problem takes no lock.
class Dispatcher {
 public:
  using SharedLoader = std::shared_ptr<PerProcess<Loader>>;

  // Its kernels stay loaded for as long as `loader` lives.
  explicit Dispatcher(Options options,
                      SharedLoader loader = std::make_shared<PerProcess<Loader>>());

  // Asks the source if the problem is new, and now and then while its answer is pending. The entry
  // lives as long as the dispatcher.
  absl::StatusOr<const Entry*> Find(const Problem& problem) {
    return Find({problem}, options_.tune_on_miss);
  }
  absl::StatusOr<const Entry*> Find(const Key& key, bool asks_for_tuning);
  // Null if Find() would ask.
  const Entry* Known(const Key& key) const;
  const Entry* Known(const Problem& problem) const { return Known(Key{problem}); }

  // For a caller with a path of its own, which counts each call that takes that path.
  bool BeatsBaseline(const Entry& entry);
  void CountFallback() { ++fallbacks_; }
  // Takes back the hits of calls that only timed a kernel.
  void DiscountHits(int64_t calls) { hits_ -= calls; }

  absl::Status Matmul(const Entry& entry, const Call& call);
  // Returns when the work so far on a stream of that GPU is done.
  absl::Status Await(int device, void* stream);
  absl::Status Refresh();
  // For when a daemon has just started: each problem whose answer is pending asks at its next call.
  void RetryNow();
  // Until the next Refresh(), a new problem is served from the choices so far, and nothing is
  // asked.
  void KeepToKnownChoices();
  Counts counts() const;

  // What the user should be told, such as that a named daemon is down. Each comes once.
  bool has_notices() const { return has_notices_.load(std::memory_order_relaxed); }
  std::vector<std::string> TakeNotices();

  const Options& options() const { return options_; }
  Loader& loader() { return loader_->Get(); }

 private:
  // A forked child still reads its parent's entries and routes, and adds its own.
  struct Writer {
    std::mutex mutex;
    Resolver resolver;
    Router router;
    std::vector<std::unique_ptr<Entry>> entries;
    std::chrono::steady_clock::time_point next_try;  // Of a source that has just failed.
    std::set<std::string> told;
    std::vector<std::string> notices;
  };

  absl::StatusOr<const Route*> RouteOf(const Entry& entry);
  absl::StatusOr<const Route*> BuiltRouteOf(const Entry& entry);
  absl::StatusOr<const Entry*> EntryOf(const Entry& entry, const hone::Call& call);
  void NoteAnswer(Writer& writer, const Entry& entry);
  void Tell(Writer& writer, const std::string& topic, std::string notice);

  const Options options_;
  const SharedLoader loader_;
  PerProcess<Writer> writer_;
  EntryTable table_;
  std::atomic<bool> has_notices_ = false;
  std::atomic<int64_t> hits_ = 0;
  std::atomic<int64_t> fallbacks_ = 0;
  std::atomic<int64_t> refusals_ = 0;
  std::atomic<int64_t> lookups_ = 0;
  std::atomic<int64_t> failed_lookups_ = 0;
};

}  // namespace hone::client
