#pragma once

#include <deque>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "client/lib/entry.h"
#include "kernels/launch/cuda_driver.h"

namespace hone::client {

// Decides between a choice and cuBLASLt, and loads what it takes. Routes and kernels stay for as
// long as it does, since a graph may hold them. Not thread-safe.
class Router {
 public:
  // `from_bundle`: every process must run the same kernel, even where cuBLASLt's would be faster.
  absl::StatusOr<const Route*> RouteFor(const Entry& entry, bool from_bundle);

 private:
  struct Device {
    std::unique_ptr<Driver> driver;
    CudaDriver* gpu = nullptr;
    int64_t workspace_bytes = 0;
    std::map<std::shared_ptr<const Kernel>, std::unique_ptr<Launcher>> kernels;
    std::vector<std::unique_ptr<Launcher>> fallbacks;
  };

  absl::StatusOr<Device*> Open(int ordinal);
  static absl::StatusOr<const Launcher*> Load(Device& device, const Entry& entry,
                                              const std::shared_ptr<const Kernel>& kernel);
  static absl::StatusOr<const Launcher*> LoadFallback(Device& device, const Entry& entry);

  std::map<int, Device> devices_;
  std::deque<Route> routes_;
};

}  // namespace hone::client
