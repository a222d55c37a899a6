// State that must not cross a fork: locks, threads and connections.
#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>

namespace hone {

// Greater in a child than in its parent, if the parent had asked. Unlike getpid(), it is a load.
inline int ForkDepth() {
  static std::atomic<int> depth = 0;
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth.load(std::memory_order_relaxed);
}

// A T for each process. A child gets a new one. Its parent's stays in memory and is never
// destroyed, since its threads are gone and its locks may be held.
template <typename T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (const Owned* owned = owned_; owned->depth == ForkDepth()) delete owned;
  }

  T& Get() {
    Owned* owned = owned_.load(std::memory_order_acquire);
    if (owned->depth == ForkDepth()) return owned->value;
    auto fresh = std::make_unique<Owned>();
    if (owned_.compare_exchange_strong(owned, fresh.get())) owned = fresh.release();
    return owned->value;
  }

 private:
  struct Owned {
    int depth = ForkDepth();
    T value;
  };

  std::atomic<Owned*> owned_ = new Owned;
};

}  // namespace hone
