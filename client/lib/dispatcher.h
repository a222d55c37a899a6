// The core of the C++ and Python clients.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "client/lib/asker.h"
#include "client/lib/entry_table.h"
#include "client/lib/router.h"
#include "support/forks.h"

namespace hone::client {

// As Client. A call on a known problem takes no lock.
class Dispatcher {
 public:
  explicit Dispatcher(Options options);

  // Asks the source if the problem is new. The entry lives as long as the dispatcher.
  absl::StatusOr<const Entry*> Find(const Problem& problem) {
    return Find({problem}, options_.tune_on_miss);
  }
  // Null if the problem is new.
  const Entry* Known(const Problem& problem) const { return table_.Find({problem}); }

  // For a caller with a path of its own. It is taken to use that if not, which counts as a
  // fallback.
  bool BeatsBaseline(const Entry& entry);

  absl::Status Matmul(const Entry& entry, const Call& call);
  absl::Status Refresh();
  Counts counts() const;

  const Options& options() const { return options_; }

 private:
  // A forked child still reads its parent's entries and routes, and adds its own.
  struct Writer {
    std::mutex mutex;
    Asker asker;
    Router router;
    std::vector<std::unique_ptr<Entry>> entries;
  };

  absl::StatusOr<const Entry*> Find(const Key& key, bool asks_for_tuning);
  absl::StatusOr<const Route*> RouteOf(const Entry& entry);
  absl::StatusOr<const Route*> RouteOf(const Entry& entry, const hone::Call& call);
  absl::Status Ask(Writer& writer, std::span<Entry* const> entries);

  const Options options_;
  PerProcess<Writer> writer_;
  EntryTable table_;
  std::atomic<int64_t> hits_ = 0;
  std::atomic<int64_t> fallbacks_ = 0;
  std::atomic<int64_t> refusals_ = 0;
  std::atomic<int64_t> lookups_ = 0;
  std::atomic<int64_t> failed_lookups_ = 0;
};

}  // namespace hone::client
