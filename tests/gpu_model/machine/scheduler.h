// Runs a grid's threads, one at a time, in an order that a seed picks.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "tests/gpu_model/machine/state.h"

namespace hone::gpu_model {

class Scheduler {
 public:
  // Seeds 0 to 8 are every pairing of an order of warps with a timing of asynchronous operations.
  Scheduler(Grid& grid, uint64_t seed);

  // Throws a Fault.
  void Run();

  // The thread whose instruction is running.
  static Thread& Current() { return *running; }

  // Suspends the current thread until another wakes it.
  static void Suspend(const Wait& wait);
  void Wake(Warp& warp, uint32_t lanes);
  void WakeAll(Waiters& waiters);

  // May let other threads run first.
  void MaybeYield();
  // The same, for a thread that may be spinning until global memory changes.
  void Poll(Site site);
  // Tells spinning from slow work.
  void NoteProgress() { idle_polls_ = 0; }

  // Runs `completion` at some later point: at once, or when nothing else can run, or in between.
  void Defer(std::function<void()> completion) { deferred_.push_back(std::move(completion)); }

 private:
  enum class WarpOrder : uint8_t { kRandom, kOldestFirst, kNewestFirst };
  enum class Timing : uint8_t { kRandom, kEarly, kLate };

  bool OneIn(unsigned count) { return random_() % count == 0; }
  void StartCluster(int index);
  void StartBlock(Block& block);
  void Step();
  void CompleteDeferred();
  void RunWarp(Warp& warp);
  void Exit(Thread& thread);

  static inline thread_local Thread* running = nullptr;

  Grid& grid_;
  std::mt19937 random_;
  WarpOrder warp_order_;
  Timing timing_;
  std::vector<std::unique_ptr<Cluster>> resident_;
  std::deque<Warp*> ready_;
  std::vector<std::function<void()>> deferred_;
  Waiters polling_;
  int idle_polls_ = 0;
  std::optional<Fault> fault_;
};

}  // namespace hone::gpu_model
