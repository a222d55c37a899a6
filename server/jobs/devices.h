#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "hone/v1/device.pb.h"

namespace hone {

// Whether a device's name is such as "sm_90a/132/80".
inline bool IsClassKey(absl::string_view name) { return absl::StrContains(name, '/'); }

// The devices that a daemon tunes on. GPUs come first. Thread-safe.
class Devices {
 public:
  // Asks a worker what the host has. `wanted` is "all", or ids and UUIDs with commas between.
  static absl::StatusOr<std::unique_ptr<Devices>> Probe(absl::string_view wanted);

  std::span<const v1::Device> all() const { return devices_; }

  // By id, UUID or the key of its class. An empty name means the first.
  absl::StatusOr<const v1::Device*> Find(absl::string_view name) const;

  // Null if the node has none of that class. The best is one that works, if there is one.
  const v1::Device* FirstOf(const v1::DeviceClass& device_class) const;
  const v1::Device* BestOf(const v1::DeviceClass& device_class) const;

  // As in v1::ListDevicesResponse.
  const std::string& gpu_fault() const { return gpu_fault_; }

  // As in v1::Device, whose copies in all() never have one.
  std::string FaultOf(const v1::Device& device) const;
  void SetFault(const v1::Device& device, std::string fault);

 private:
  void ReportMissingGpu();

  std::vector<v1::Device> devices_;
  std::string no_gpu_reason_;
  std::string gpu_fault_;
  mutable std::mutex mutex_;
  std::map<std::string, std::string> faults_;
};

}  // namespace hone
