#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <variant>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "hone/v1/service.pb.h"

namespace hone {

// What the jobs have to tell one call. Posting never blocks: a slow reader misses progress, but no
// result. Thread-safe.
class Inbox {
 public:
  using Event = std::variant<v1::Job, v1::Choice, v1::BenchResult, absl::Status>;

  struct News {
    int index = 0;  // The problem's position in the request.
    Event event;
  };

  explicit Inbox(int problems) : open_(problems) {}

  void Post(int index, Event event);

  // There will be no more news of this problem.
  void Close(int index);

  // Nothing if `timeout` passes first, or if the inbox is drained.
  std::optional<News> Take(absl::Duration timeout);

  // Every problem is closed, and all its news is taken.
  bool drained() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  int open_;
  std::deque<News> results_;
  std::map<int, Event> progress_;
};

}  // namespace hone
