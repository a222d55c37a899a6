// Finds and loads the choices of users' kernels.
#pragma once

#include <string>

#include "client/lib/loader.h"
#include "hone/client.h"
#include "hone/user/kernel.pb.h"

namespace hone::client {

struct LoadedKernel {
  const FunctionLauncher* launcher = nullptr;  // The loader's.
  int device = 0;
  Choice choice;
};

// A C++ function runs on the CPU, whatever `device` says.
int DeviceOf(const user::Kernel& kernel, int device);

// Without an upload.
absl::StatusOr<KernelKey> KeyOf(const std::string& name, const KernelOptions& kernel);

// It asks each time. NOT_FOUND if the kernel has no choice.
absl::StatusOr<LoadedKernel> LoadKernel(const Options& options, Loader& loader,
                                        const KernelOptions& kernel);

}  // namespace hone::client
