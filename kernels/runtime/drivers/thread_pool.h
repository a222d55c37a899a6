#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace hone {

// Persistent threads for jobs that may last only microseconds. Threads claim tasks one by one, so a
// job never waits for a thread that is asleep or has lost its core before claiming any.
class ThreadPool {
 public:
  // `thread` is below threads(), and no two tasks that run at once have the same.
  using Task = absl::FunctionRef<void(int64_t task, int thread)>;

  // OpenMP's GOMP_parallel, which has each thread of the caller's team call `work(data)`.
  using Team = void (*)(void (*work)(void*), void* data, unsigned threads, unsigned flags);

  // While it lives, the jobs that this thread starts run on a team's threads, unless that is null.
  // Those spin for milliseconds after their own work, on the cores that the pool would need.
  class Loan {
   public:
    explicit Loan(Team team);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

   private:
    const Team earlier_;
  };

  // The caller of Run() counts as one of the threads.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return static_cast<int>(helpers_.size()) + 1; }

  // Runs tasks 0 to count - 1, and returns when all are done. One caller at a time.
  void Run(int64_t count, Task task);

 private:
  static constexpr size_t kCacheLineBytes = 64;

  // Threads that wait for one condition on atomics: spinning at first, then asleep.
  class Waiters {
   public:
    void Await(absl::FunctionRef<bool()> condition);
    // Call after making the condition true. It is only a load while nobody sleeps.
    void Wake();

   private:
    std::atomic<int> asleep_ = 0;
    std::mutex mutex_;
    std::condition_variable woken_;
  };

  void Help(int thread);
  void RunUnclaimedTasks(int thread);

  // Tasks are numbered on from job to job, so a late thread cannot claim one of a job that is over.
  // `task_` and `first_` hold still for as long as a claimed task is unfinished.
  const Task* task_ = nullptr;
  int64_t first_ = 0;
  std::atomic<int64_t> posted_ = 0;
  std::atomic<int64_t> claimed_ = 0;
  std::atomic<bool> stopping_ = false;
  alignas(kCacheLineBytes) std::atomic<int64_t> finished_ = 0;
  alignas(kCacheLineBytes) Waiters for_tasks_;
  Waiters for_finish_;
  std::vector<std::thread> helpers_;
};

}  // namespace hone
