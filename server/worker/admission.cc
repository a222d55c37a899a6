#include "server/worker/admission.h"

#include <algorithm>
#include <functional>
#include <thread>

#include "server/worker/nvml.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr int kBusyPercent = 10;
constexpr int64_t kContextBytes = int64_t{1} << 30;
// A GPU with less than this share free has a user who has planned for all of it.
constexpr int kReserveShare = 16;
// NVML's longest span, and a little more.
constexpr std::chrono::milliseconds kLoadMemory(1200);

// A background job starts beside another process only after so long with no kernel, and only if it
// leaves this share of the memory free.
constexpr std::chrono::seconds kIdleTime(2);
constexpr int kBackgroundReserveShare = 4;

// Reads the load until `done` holds of it, for at most `time`.
template <typename Done>
GpuLoad Watch(const NvmlDevice& device, std::chrono::milliseconds time, Done done) {
  const auto deadline = std::chrono::steady_clock::now() + time;
  while (true) {
    const GpuLoad load = device.Load();
    if (done(load) || std::chrono::steady_clock::now() >= deadline) return load;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace

absl::Status Admit(const worker::AdmitRequest& request, bool has_context) {
  const NvmlDevice device(request.device());
  const bool is_exclusive = device.IsExclusive();
  if (is_exclusive && request.alone()) {
    return ResourceExhausted(
        "the GPU is in exclusive compute mode, where a background job would lock programs out; "
        "`hone tune` runs it");
  }
  GpuLoad load = device.Load();
  if (load.processes <= (has_context ? 1 : 0)) return absl::OkStatus();
  if (is_exclusive) {
    return ResourceExhausted("another process holds the GPU, which is in exclusive compute mode");
  }
  if (!load.busy_percent) {
    return ResourceExhausted(
        "another process is using the GPU, which under MIG does not say how busy it is; "
        "`honed --no-yield` tunes anyway");
  }

  const int busy_percent = request.alone() ? 1 : kBusyPercent;
  const auto is_busy = [=](const GpuLoad& each) { return each.busy_percent >= busy_percent; };
  // The load may be this worker's own.
  if (has_context) load = Watch(device, kLoadMemory, std::not_fn(is_busy));
  if (!has_context && request.alone()) load = Watch(device, kIdleTime, is_busy);
  if (is_busy(load)) {
    return ResourceExhausted(
        request.alone() ? "another process is using the GPU"
                        : "another process keeps the GPU busy; `honed --no-yield` tunes anyway");
  }
  if (request.bytes() == 0) return absl::OkStatus();
  const int64_t own = request.bytes() + (has_context ? 0 : kContextBytes);
  const int64_t needed = request.alone() ? own + load.total_bytes / kBackgroundReserveShare
                                         : std::max(own, load.total_bytes / kReserveShare);
  if (load.total_bytes == 0 || load.free_bytes >= needed) return absl::OkStatus();
  return ResourceExhausted("the GPU is short of memory; the job needs ", needed >> 20, " MiB free");
}

}  // namespace hone
