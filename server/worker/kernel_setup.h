#pragma once

#include <memory>

#include "hone/user/kernel.pb.h"
#include "server/worker/setup.h"

namespace hone {

// The task's kernel, with its arguments' contents and its answers worked out. It needs no device.
absl::StatusOr<user::Kernel> LoadKernel(const worker::Task& task);

// Takes that result. The testbed must outlive it.
absl::StatusOr<std::unique_ptr<Setup>> SetUpKernel(Testbed& testbed, const worker::Task& task,
                                                   user::Kernel kernel);

}  // namespace hone
