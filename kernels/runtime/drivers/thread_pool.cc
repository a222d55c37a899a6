#include "kernels/runtime/drivers/thread_pool.h"

#include <chrono>
#include <utility>

namespace hone {
namespace {

// Long enough to bridge the gap between two calls, since waking a thread takes tens of
// microseconds; short enough to leave the cores to whatever runs next.
constexpr std::chrono::microseconds kSpinTime(200);

void Pause() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

thread_local ThreadPool::Team lent_team = nullptr;

void RunOnTeam(ThreadPool::Team team, int max_threads, int64_t count, ThreadPool::Task task) {
  std::atomic<int> threads = 0;
  std::atomic<int64_t> claimed = 0;
  auto work = [&] {
    const int thread = threads++;
    if (thread >= max_threads) return;
    for (int64_t next = claimed++; next < count; next = claimed++) task(next, thread);
  };
  // A team of another size than its usual one would have to start or end threads.
  team([](void* data) { (*static_cast<decltype(work)*>(data))(); }, &work, /*threads=*/0,
       /*flags=*/0);
}

}  // namespace

ThreadPool::Loan::Loan(Team team) : earlier_(std::exchange(lent_team, team)) {}

ThreadPool::Loan::~Loan() { lent_team = earlier_; }

void ThreadPool::Waiters::Await(absl::FunctionRef<bool()> condition) {
  if (condition()) return;
  const auto spin_end = std::chrono::steady_clock::now() + kSpinTime;
  while (std::chrono::steady_clock::now() < spin_end) {
    if (condition()) return;
    Pause();
  }
  std::unique_lock lock(mutex_);
  ++asleep_;
  woken_.wait(lock, condition);
  --asleep_;
}

void ThreadPool::Waiters::Wake() {
  if (asleep_ == 0) return;
  // Holding the lock for a moment rules out a waiter that is between its test and its sleep.
  {
    const std::lock_guard lock(mutex_);
  }
  woken_.notify_all();
}

ThreadPool::ThreadPool(int threads) {
  for (int thread = 1; thread < threads; ++thread) {
    helpers_.emplace_back(&ThreadPool::Help, this, thread);
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  for_tasks_.Wake();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::Run(int64_t count, Task task) {
  if (count == 1) return task(0, 0);
  if (lent_team != nullptr) return RunOnTeam(lent_team, threads(), count, task);
  task_ = &task;
  first_ = posted_;
  const int64_t end = first_ + count;
  posted_ = end;
  for_tasks_.Wake();
  RunUnclaimedTasks(0);
  for_finish_.Await([&] { return finished_ == end; });
}

void ThreadPool::Help(int thread) {
  while (!stopping_) {
    for_tasks_.Await([this] { return claimed_ < posted_ || stopping_; });
    RunUnclaimedTasks(thread);
  }
}

void ThreadPool::RunUnclaimedTasks(int thread) {
  for (int64_t next = claimed_; next < posted_;) {
    if (!claimed_.compare_exchange_weak(next, next + 1)) continue;
    (*task_)(next - first_, thread);
    if (++finished_ == posted_) for_finish_.Wake();
    next = claimed_;
  }
}

}  // namespace hone
