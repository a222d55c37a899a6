#pragma once

#include <mutex>

#include "server/telemetry/elapsed_time.h"

namespace hone {

// Counts a daemon's calls, so that it can leave once it has had none for a while. Thread-safe.
class Activity {
 public:
  // False if the daemon is leaving. Otherwise End() must follow.
  bool Begin() {
    const std::lock_guard lock(mutex_);
    if (!closed_) ++open_calls_;
    return !closed_;
  }

  void End() {
    const std::lock_guard lock(mutex_);
    --open_calls_;
    since_last_ = {};
  }

  // After it has returned true, no call begins.
  bool CloseIfIdleFor(absl::Duration time) {
    const std::lock_guard lock(mutex_);
    return closed_ = open_calls_ == 0 && since_last_.Read() >= time;
  }

 private:
  std::mutex mutex_;
  int open_calls_ = 0;
  ElapsedTime since_last_;
  bool closed_ = false;
};

}  // namespace hone
