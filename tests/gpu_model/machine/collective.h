// Instructions that the lanes of a warp make together.
#pragma once

#include <array>
#include <cstdint>

#include "tests/gpu_model/machine/scheduler.h"
#include "tests/gpu_model/machine/state.h"

namespace hone::gpu_model {

// Which lanes an instruction needs.
enum class Lanes : uint8_t {
  kLive,              // Those that have not exited, from any line.
  kAligned,           // The same, from one line.
  kAlignedInNoOrder,  // The same, and the action orders them itself.
  kAll,               // All 32, from one line.
  kAllInNoOrder,      // The same, and no access is ordered by it, which is quicker to model.
};

// Waits for the warp's lanes. True in one of them, which does the work and then calls
// FinishCollective(); false in the others, once it has.
bool GatherLanes(const char* instruction, Lanes lanes, Site site, void* operands);
void FinishCollective(Warp& warp);

// Runs `action(warp)` once, when all lanes have come. Having met orders their instructions, but
// not their memory accesses.
template <typename Action>
void Collective(const char* instruction, Lanes lanes, Site site, void* operands, Action action) {
  if (!GatherLanes(instruction, lanes, site, operands)) return;
  Warp& warp = *Scheduler::Current().warp;
  action(warp);
  FinishCollective(warp);
}

template <typename Operands>
Operands& OperandsOf(const Warp& warp, int lane) {
  return *static_cast<Operands*>(warp.operands[lane]);
}

// All that the lanes know and have done, during a collective.
Clock Publish(Warp& warp);
void Acquire(Warp& warp, const Clock& clock);

// Checks that the other warps of the warpgroup issue the same, in the same order.
void IssueWithWarpgroup(Warp& warp, Site site, std::array<uint64_t, 2> operands);

}  // namespace hone::gpu_model
