#include "tests/gpu_model/machine/endings.h"

#include <algorithm>
#include <set>
#include <string>

namespace hone::gpu_model {
namespace {

[[noreturn]] void ReportEarlyExit(const Block& block, const Access& access) {
  Fail(kEarlyExit, access.origin, "uses the shared memory of block ", block.index,
       ", which can exit before that is over");
}

// One line for each place that threads wait at. A lane that waits for its own warp is not the
// cause.
std::string DescribeWaits(const Block& block) {
  std::string text;
  std::set<std::pair<const char*, int>> seen;
  for (const Thread& thread : block.threads) {
    const Wait& wait = thread.wait;
    if ((thread.warp->live_lanes >> thread.lane() & 1) == 0 || wait.for_own_warp) continue;
    if (!seen.emplace(wait.site.file, wait.site.line).second) continue;
    absl::StrAppend(&text, "\n  ", ToString(thread.At(wait.site)), " waits for ", wait.instruction);
    if (const Mbarrier* barrier = wait.mbarrier) {
      absl::StrAppend(&text, " in phase ", barrier->phase, ", which lacks ",
                      barrier->pending_arrivals, " arrivals and ", barrier->pending_bytes,
                      " bytes");
    }
  }
  return text;
}

bool LacksOnlyBytes(const Block& block, uint32_t offset) {
  const auto found = block.mbarriers.find(offset);
  return found != block.mbarriers.end() && found->second.pending_arrivals == 0;
}

// If only some blocks of a cluster lack bytes, a peer that is stuck elsewhere may owe them.
void CheckByteCounts(const Cluster& cluster, const std::string& waits) {
  for (const Block& block : cluster.blocks) {
    for (const auto& [offset, barrier] : block.mbarriers) {
      const auto lacks = [at = offset](const Block& peer) {
        return peer.live_warps == 0 || LacksOnlyBytes(peer, at);
      };
      if (barrier.pending_arrivals > 0) continue;
      if (barrier.pending_bytes < 0) {
        Fail(kWrongByteCount, barrier.last_arrival, "expects ", -barrier.pending_bytes,
             " bytes fewer than came", waits);
      }
      if (std::all_of(cluster.blocks.begin(), cluster.blocks.end(), lacks)) {
        Fail(kWrongByteCount, barrier.last_arrival, "expects ", barrier.pending_bytes,
             " bytes more than came", waits);
      }
    }
  }
}

}  // namespace

void Visit(Block& block, const Access& access) {
  if (block.live_warps == 0) ReportEarlyExit(block, access);
  block.visitors[access.actor] = access;
}

void CheckExit(Block& block) {
  block.tensor_memory.CheckFreed();
  for (const auto& [actor, access] : block.visitors) {
    if (block.exit_clock.Total().Of(actor).executed < access.time) ReportEarlyExit(block, access);
  }
  for (size_t warp = 0; warp < block.warpgroup_steps.size() * kWarpgroupWarps; ++warp) {
    const std::vector<WarpgroupStep>& steps = block.warpgroup_steps[warp / kWarpgroupWarps];
    const size_t issued = warp < block.warps.size() ? block.warps[warp].warpgroup_steps : 0;
    if (issued < steps.size()) {
      Fail(kUndefined, steps[issued].origin, "issues a warpgroup's instruction without warp ",
           warp);
    }
  }
}

void ReportDeadlock(std::span<const std::unique_ptr<Cluster>> resident) {
  std::string waits;
  for (const auto& cluster : resident) {
    for (const Block& block : cluster->blocks) waits += DescribeWaits(block);
  }
  for (const auto& cluster : resident) CheckByteCounts(*cluster, waits);
  throw Fault{absl::StrCat(kDeadlock, ": no thread can go on", waits)};
}

}  // namespace hone::gpu_model
