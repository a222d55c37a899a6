#pragma once

#include <memory>

#include "server/worker/setup.h"

namespace hone {

// A user's kernel, with its arguments and its answers. It runs the task's reference config, if
// there is one. The testbed must outlive it.
absl::StatusOr<std::unique_ptr<Setup>> SetUpKernel(Testbed& testbed, const worker::Task& task);

}  // namespace hone
