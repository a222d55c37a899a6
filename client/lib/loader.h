#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "client/lib/source.h"
#include "kernels/runtime/drivers/cuda_driver.h"
#include "kernels/runtime/plan/function_launcher.h"
#include "kernels/runtime/plan/launcher.h"

namespace hone::client {

// The devices that a process has opened, and the kernels that it has loaded on them. Each kernel is
// loaded once and stays for as long as the loader does, since a graph may hold it. Thread-safe.
class Loader {
 public:
  struct Device {
    std::unique_ptr<Driver> driver;
    CudaDriver* gpu = nullptr;
    int64_t workspace_bytes = 0;
    std::map<std::string, std::unique_ptr<Launcher>> kernels;  // By Kernel::id.
    std::map<std::string, std::unique_ptr<FunctionLauncher>> functions;
  };

  absl::StatusOr<Device*> Open(int ordinal);
  absl::StatusOr<const Launcher*> Load(Device& device, const Kernel& kernel);
  // For a user's kernel.
  absl::StatusOr<const FunctionLauncher*> LoadFunction(Device& device, const Kernel& kernel);

 private:
  std::mutex mutex_;
  std::map<int, Device> devices_;
};

}  // namespace hone::client
