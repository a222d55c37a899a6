#include "kernels/device/ptx/registers.cuh"

#include "tests/gpu_model/machine/collective.h"

namespace hone::gpu_model {

void SetRegisters(int per_thread, Site site) {
  Collective("setmaxnreg", Lanes::kAll, site, nullptr, [&](Warp& warp) {
    Thread& thread = Scheduler::Current();
    Block& block = *thread.block;
    if (per_thread < 24 || per_thread > 256 || per_thread % 8 != 0) {
      Fail(kUndefined, thread.At(site), "asks for ", per_thread, " registers");
    }
    IssueWithWarpgroup(warp, site, {static_cast<uint64_t>(per_thread)});
    while (per_thread - warp.registers > block.spare_registers) {
      block.register_waiters.push_back(&thread);
      Scheduler::Suspend({"spare registers", site});
    }
    block.spare_registers += std::exchange(warp.registers, per_thread) - per_thread;
    thread.grid->scheduler->WakeAll(block.register_waiters);
  });
}

}  // namespace hone::gpu_model
