#include "kernels/device/ptx/memory.cuh"

#include "tests/gpu_model/machine/addressing.h"
#include "tests/gpu_model/machine/scheduler.h"

namespace hone::gpu_model {
namespace {

using Record = decltype(&AccessHistory::Read);

std::byte* AccessGlobal(Record record, const void* pointer, int bytes, int align_bytes, Site site) {
  Thread& thread = Scheduler::Current();
  const auto address = reinterpret_cast<uint64_t>(pointer);
  const Access access = thread.Accessing(Path::kOrdinary, site);
  CheckAligned(access.origin, address, align_bytes);
  std::byte* data = GlobalBytes(*thread.grid, access.origin, address, bytes);
  (thread.grid->history.*record)(thread, access, address, bytes);
  return data;
}

std::byte* AccessShared(Record record, Thread& thread, device::SharedAddress address, int bytes,
                        int align_bytes, Site site) {
  thread.used_shared_at = thread.grid->now;
  const uint32_t offset = OwnOffset(thread, site, address);
  const Access access = thread.Accessing(Path::kOrdinary, site);
  CheckAligned(access.origin, offset, align_bytes);
  std::byte* data = SharedBytes(*thread.block, access.origin, offset, bytes);
  (thread.block->history.*record)(thread, access, offset, bytes);
  return data;
}

}  // namespace

const void* ReadGlobal(const void* address, int bytes, int align_bytes, Site site) {
  return AccessGlobal(&AccessHistory::Read, address, bytes, align_bytes, site);
}

void* WriteGlobal(void* address, int bytes, int align_bytes, Site site) {
  Scheduler::Current().grid->scheduler->NoteProgress();
  return AccessGlobal(&AccessHistory::Write, address, bytes, align_bytes, site);
}

const std::byte* ReadShared(Thread& thread, device::SharedAddress address, int bytes,
                            int align_bytes, Site site) {
  return AccessShared(&AccessHistory::Read, thread, address, bytes, align_bytes, site);
}

std::byte* WriteShared(Thread& thread, device::SharedAddress address, int bytes, int align_bytes,
                       Site site) {
  return AccessShared(&AccessHistory::Write, thread, address, bytes, align_bytes, site);
}

const void* ReadShared(device::SharedAddress address, int bytes, int align_bytes, Site site) {
  return ReadShared(Scheduler::Current(), address, bytes, align_bytes, site);
}

void* WriteShared(device::SharedAddress address, int bytes, int align_bytes, Site site) {
  return WriteShared(Scheduler::Current(), address, bytes, align_bytes, site);
}

}  // namespace hone::gpu_model

namespace hone::device {

void PrefetchToL2(const void* from, gpu_model::Site site) {
  const gpu_model::Thread& thread = gpu_model::Scheduler::Current();
  gpu_model::GlobalBytes(*thread.grid, thread.Accessing(gpu_model::Path::kOrdinary, site).origin,
                         reinterpret_cast<uint64_t>(from), 1);
}

SharedAddress SharedBase() {
  const SharedAddress rank = gpu_model::Scheduler::Current().block->rank;
  return rank << gpu_model::kRankShift | gpu_model::kSharedStart;
}

}  // namespace hone::device
