#include "tests/gpu_model/machine/state.h"

namespace hone::gpu_model {

Clock AsyncQueue::Wait(size_t pending) {
  if (groups.size() <= pending) return {};
  const auto kept = groups.end() - static_cast<ptrdiff_t>(pending);
  completed = *std::prev(kept);
  groups.erase(groups.begin(), kept);
  return completed == 0 ? Clock() : Clock::Executed(actor, completed);
}

Origin Thread::At(Site site) const { return {site, block->index, index}; }

Access Thread::Accessing(Path path, Site site) const { return {At(site), actor, grid->now, path}; }

Clock Thread::Publish() const {
  const Time now = grid->now++;
  Clock published = clock;
  published.Join({actor, {now, now, proxy_fenced_at}});
  return published;
}

int Domain(const Thread& thread, device::Scope scope, int block) {
  if (scope == device::Scope::kGpu) return 0;
  return scope == device::Scope::kCluster ? block / thread.grid->cluster_blocks : block;
}

}  // namespace hone::gpu_model
