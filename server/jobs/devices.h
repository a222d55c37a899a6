#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hone/v1/device.pb.h"

namespace hone {

// The devices that a daemon tunes on. GPUs come first.
class Devices {
 public:
  // Asks a worker what the host has. `wanted` is "all", or ids and UUIDs with commas between.
  static absl::StatusOr<Devices> Probe(absl::string_view wanted);

  std::span<const v1::Device> all() const { return devices_; }

  // By id or UUID. An empty name means the first.
  absl::StatusOr<const v1::Device*> Find(absl::string_view name) const;

 private:
  std::vector<v1::Device> devices_;
  std::string no_gpu_reason_;
};

}  // namespace hone
