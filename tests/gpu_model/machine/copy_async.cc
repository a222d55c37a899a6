// cp.async. The bytes move at once, and whoever could tell is reported.
#include "kernels/device/ptx/copy_async.cuh"

#include <cstring>

#include "tests/gpu_model/machine/addressing.h"
#include "tests/gpu_model/machine/mbarrier.h"
#include "tests/gpu_model/machine/scheduler.h"

namespace hone::gpu_model {
namespace {

// Once they have landed, they are like the thread's ordinary writes.
Clock Landed(const AsyncQueue& copies, Time time) {
  return time == 0 ? Clock() : Clock(copies.actor, {.executed = time, .visible = time});
}

}  // namespace

void StartCopy(device::SharedAddress to, const void* from, int bytes, int inside, Site site) {
  Thread& thread = Scheduler::Current();
  AsyncQueue& copies = thread.copies;
  if (copies.actor == 0) copies.actor = thread.grid->NewActor();
  const Access access{thread.At(site), copies.actor, ++copies.issued, Path::kCopyAsync};
  if (inside < 0 || inside > bytes)
    Fail(kUndefined, access.origin, "reads ", inside, " bytes of a copy of ", bytes);
  const uint32_t offset = OwnOffset(thread, site, to);
  const auto address = reinterpret_cast<uint64_t>(from);
  CheckAligned(access.origin, offset, bytes);
  CheckAligned(access.origin, address, bytes);
  std::byte* data = SharedBytes(*thread.block, access.origin, offset, bytes);
  thread.block->history.Write(thread, access, offset, bytes);
  std::memset(data, 0, bytes);
  if (inside == 0) return;
  std::memcpy(data, GlobalBytes(*thread.grid, access.origin, address, inside), inside);
  thread.grid->history.Read(thread, access, address, inside);
}

void WaitForCopies(int pending) {
  Thread& thread = Scheduler::Current();
  thread.copies.Wait(pending);
  thread.clock.Join(Landed(thread.copies, thread.copies.completed));
}

}  // namespace hone::gpu_model

namespace hone::device {

void CopyAsyncCommit() {
  gpu_model::AsyncQueue& copies = gpu_model::Scheduler::Current().copies;
  copies.groups.push_back(copies.issued);
}

void CopyAsyncArrive(SharedAddress barrier, gpu_model::Site site) {
  const gpu_model::AsyncQueue& copies = gpu_model::Scheduler::Current().copies;
  gpu_model::ArriveWith(barrier, gpu_model::Landed(copies, copies.issued), site);
}

}  // namespace hone::device
