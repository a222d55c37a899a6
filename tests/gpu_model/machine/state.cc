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

Access Thread::Accessing(Path path, Site site) {
  accessed_at = grid->now;
  return {At(site), actor, accessed_at, path};
}

const Clock& Thread::Publish() {
  if (const std::tuple from(clock.id(), accessed_at, proxy_fenced_at); from != published_from) {
    published_from = from;
    published = clock;
    published.Join(
        Clock(std::vector{Clock::Entry{actor, {grid->now, grid->now, proxy_fenced_at}}}));
    ++grid->now;
  }
  return published;
}

int Domain(const Thread& thread, device::Scope scope, int block) {
  if (scope == device::Scope::kGpu) return 0;
  return scope == device::Scope::kCluster ? block / thread.grid->cluster_blocks : block;
}

}  // namespace hone::gpu_model
