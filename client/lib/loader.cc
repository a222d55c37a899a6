#include "client/lib/loader.h"

#include "kernels/runtime/drivers/host_driver.h"
#include "support/status.h"

namespace hone::client {

absl::StatusOr<Loader::Device*> Loader::Open(int ordinal) {
  const std::lock_guard lock(mutex_);
  Device& device = devices_[ordinal];
  if (device.driver != nullptr) return &device;
  if (ordinal == kCpu) {
    device.driver = MakeHostDriver();
    return &device;
  }
  HONE_ASSIGN_OR_RETURN(const Gpu gpu, FindGpu(absl::StrCat(ordinal)));
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<CudaDriver> driver, OpenGpu(gpu));
  device.gpu = driver.get();
  device.driver = std::move(driver);
  device.workspace_bytes = CublasltWorkspaceBytes(gpu.arch);
  return &device;
}

absl::StatusOr<const Launcher*> Loader::Load(Device& device, const Kernel& kernel) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Launcher>& launcher = device.kernels[kernel.id];
  if (launcher == nullptr) {
    HONE_ASSIGN_OR_RETURN(launcher, Launcher::Load(*device.driver, kernel.plan, kernel.binary));
  }
  return launcher.get();
}

absl::StatusOr<const FunctionLauncher*> Loader::LoadFunction(Device& device, const Kernel& kernel) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<FunctionLauncher>& launcher = device.functions[kernel.id];
  if (launcher == nullptr) {
    HONE_ASSIGN_OR_RETURN(launcher,
                          FunctionLauncher::Load(*device.driver, kernel.plan, kernel.binary));
  }
  return launcher.get();
}

}  // namespace hone::client
