// PTX's release and acquire patterns. A release at some scope publishes to the thread's domain at
// that scope and each narrower one, and an acquire takes from the same; they meet where each
// thread is in the other's scope.
#include "kernels/device/ptx/atomic.cuh"

#include "tests/gpu_model/machine/addressing.h"
#include "tests/gpu_model/machine/scheduler.h"

namespace hone::gpu_model {
namespace {

using device::Order;
using device::Scope;

template <typename Function>
void ForEachScopeUpTo(Scope widest, Function function) {
  for (size_t level = 0; level <= static_cast<size_t>(widest); ++level) function(level);
}

Clock& ClockAt(Releases& releases, const Thread& thread, size_t level) {
  const auto scope = static_cast<Scope>(level);
  return releases.by_domain[{scope, Domain(thread, scope, thread.block->index)}];
}

}  // namespace

void BeginAtomic(const void* at, int bytes, AtomicKind kind, Order order, Scope scope, Site site) {
  Thread& thread = Scheduler::Current();
  Grid& grid = *thread.grid;
  const auto address = reinterpret_cast<uint64_t>(at);
  ++grid.now;  // So that times tell which write an atomic read saw.
  Access access = thread.Accessing(Path::kAtomic, site);
  access.scope = scope;
  CheckAligned(access.origin, address, bytes);
  GlobalBytes(grid, access.origin, address, bytes);

  Releases& releases = grid.releases[address];
  if (kind != AtomicKind::kStore) {
    const bool acquires = order == Order::kAcquire || order == Order::kAcquireRelease;
    ForEachScopeUpTo(scope, [&](size_t level) {
      (acquires ? thread.clock : thread.fence_acquires[level])
          .Join(ClockAt(releases, thread, level));
    });
  }
  if (kind == AtomicKind::kLoad) return grid.history.Read(thread, access, address, bytes);

  grid.history.Write(thread, access, address, bytes);
  // An update passes earlier releases on; another thread's store ends them.
  if (kind == AtomicKind::kStore && releases.last_writer != thread.actor)
    releases.by_domain.clear();
  releases.last_writer = thread.actor;
  const bool publishes = order == Order::kRelease || order == Order::kAcquireRelease;
  ForEachScopeUpTo(scope, [&](size_t level) {
    ClockAt(releases, thread, level)
        .Join(publishes ? thread.Publish() : thread.fence_releases[level]);
  });
}

void EndAtomic(bool changed, Site site) {
  Scheduler& scheduler = *Scheduler::Current().grid->scheduler;
  if (!changed) return scheduler.Poll(site);
  scheduler.NoteProgress();
  scheduler.MaybeYield();
}

void FenceMemory(Scope scope) {
  Thread& thread = Scheduler::Current();
  ForEachScopeUpTo(scope, [&](size_t level) { thread.clock.Join(thread.fence_acquires[level]); });
  ForEachScopeUpTo(scope, [&](size_t level) { thread.fence_releases[level] = thread.Publish(); });
}

}  // namespace hone::gpu_model
