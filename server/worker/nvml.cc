#include "server/worker/nvml.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "support/dynamic_library.h"

namespace hone {
namespace {

// A toolkit can lack nvml.h, so these are declared here. Each function returns 0 for success.
struct ProcessInfo {
  unsigned pid;
  uint64_t memory_bytes;
  unsigned gpu_instance;
  unsigned compute_instance;
};

struct Utilization {
  unsigned gpu_percent;
  unsigned memory_percent;
};

struct MemoryInfo {
  uint64_t total_bytes;
  uint64_t free_bytes;
  uint64_t used_bytes;
};

struct Nvml : DynamicLibrary {
  using DynamicLibrary::DynamicLibrary;
  int (*initialize)() = Find("nvmlInit_v2");
  int (*driver_version)(char* text, unsigned size) = Find("nvmlSystemGetDriverVersion");
  int (*find_device)(const char* uuid, void** device) = Find("nvmlDeviceGetHandleByUUID");
  int (*clock_mhz)(void* device, int clock, unsigned* mhz) = Find("nvmlDeviceGetClockInfo");
  int (*power_mw)(void* device, unsigned* milliwatts) = Find("nvmlDeviceGetPowerUsage");
  int (*power_limit_mw)(void* device,
                        unsigned* milliwatts) = Find("nvmlDeviceGetEnforcedPowerLimit");
  int (*energy_mj)(void* device,
                   uint64_t* millijoules) = Find("nvmlDeviceGetTotalEnergyConsumption");
  int (*throttle_reasons)(void* device,
                          uint64_t* mask) = Find("nvmlDeviceGetCurrentClocksThrottleReasons");
  int (*processes)(void* device, unsigned* count,
                   ProcessInfo* processes) = Find("nvmlDeviceGetComputeRunningProcesses_v3");
  int (*utilization)(void* device,
                     Utilization* utilization) = Find("nvmlDeviceGetUtilizationRates");
  int (*memory)(void* device, MemoryInfo* memory) = Find("nvmlDeviceGetMemoryInfo");
  int (*compute_mode)(void* device, int* mode) = Find("nvmlDeviceGetComputeMode");
};

constexpr int kMultiprocessorClock = 1;
constexpr int kExclusiveProcessMode = 3;
constexpr std::array<std::pair<const char*, uint64_t>, 3> kThrottleMasks = {{
    {"power", 0x4},
    {"thermal", 0x20 | 0x40},  // In software, and in hardware.
    {"hardware", 0x8 | 0x80},  // A slowdown, and the power brake.
}};

// Null if it does not work.
const Nvml* Library() {
  static const Nvml nvml("libnvidia-ml.so.1");
  static const bool works = nvml.status().ok() && nvml.initialize() == 0;
  return works ? &nvml : nullptr;
}

// Counted, not matched by id: inside a container the ids are the host's.
int CountProcesses(void* device) {
  std::array<ProcessInfo, 256> processes{};
  unsigned count = processes.size();
  return Library()->processes(device, &count, processes.data()) == 0 ? static_cast<int>(count) : 0;
}

}  // namespace

NvmlDevice::NvmlDevice(const std::string& uuid) {
  if (Library() == nullptr) return;
  // CUDA does not say whether a UUID is a MIG instance's, which NVML spells differently.
  for (const std::string& name : {uuid, "MIG" + uuid.substr(uuid.find('-'))}) {
    if (Library()->find_device(name.c_str(), &handle_) == 0) return;
  }
  handle_ = nullptr;
}

int NvmlDevice::PowerLimitW() const {
  unsigned milliwatts = 0;
  if (handle_ == nullptr || Library()->power_limit_mw(handle_, &milliwatts) != 0) return 0;
  return static_cast<int>(milliwatts / 1000);
}

bool NvmlDevice::IsExclusive() const {
  int mode = 0;
  return handle_ != nullptr && Library()->compute_mode(handle_, &mode) == 0 &&
         mode == kExclusiveProcessMode;
}

std::optional<double> NvmlDevice::Joules() const {
  uint64_t millijoules = 0;
  if (handle_ == nullptr || Library()->energy_mj(handle_, &millijoules) != 0) return std::nullopt;
  return static_cast<double>(millijoules) / 1e3;
}

void NvmlDevice::Observe(v1::Conditions& conditions) const {
  if (handle_ == nullptr) return;
  const Nvml& nvml = *Library();
  if (uint64_t mask = 0; nvml.throttle_reasons(handle_, &mask) == 0) {
    for (const auto& [reason, bits] : kThrottleMasks) {
      if ((mask & bits) != 0 && std::ranges::count(conditions.throttle_reasons(), reason) == 0)
        conditions.add_throttle_reasons(reason);
    }
    std::sort(conditions.mutable_throttle_reasons()->begin(),
              conditions.mutable_throttle_reasons()->end());
  }
  if (unsigned mhz = 0; nvml.clock_mhz(handle_, kMultiprocessorClock, &mhz) == 0) {
    const auto now = static_cast<int>(mhz);
    if (conditions.clock_mhz() == 0 || now < conditions.clock_mhz()) conditions.set_clock_mhz(now);
  }
  if (unsigned milliwatts = 0; nvml.power_mw(handle_, &milliwatts) == 0) {
    conditions.set_power_w(std::max(conditions.power_w(), milliwatts / 1e3));
  }
  conditions.set_other_users(std::max(conditions.other_users(), CountProcesses(handle_) - 1));
}

GpuLoad NvmlDevice::Load() const {
  if (handle_ == nullptr) return {};
  GpuLoad load = {.processes = CountProcesses(handle_)};
  if (Utilization used = {}; Library()->utilization(handle_, &used) == 0) {
    load.busy_percent = static_cast<int>(used.gpu_percent);
  }
  if (MemoryInfo memory = {}; Library()->memory(handle_, &memory) == 0) {
    load.free_bytes = static_cast<int64_t>(memory.free_bytes);
    load.total_bytes = static_cast<int64_t>(memory.total_bytes);
  }
  return load;
}

std::string NvidiaDriverVersion() {
  std::array<char, 96> text{};
  if (Library() == nullptr || Library()->driver_version(text.data(), text.size() - 1) != 0)
    return "";
  return text.data();
}

}  // namespace hone
