#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "absl/time/time.h"

namespace hone {

// Sleeps, unless a stop is requested. False if one is.
inline bool Pause(const std::stop_token& stop, absl::Duration time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, absl::ToChronoMicroseconds(time),
                                         [] { return false; });
  return !stop.stop_requested();
}

}  // namespace hone
