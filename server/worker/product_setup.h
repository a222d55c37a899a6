#pragma once

#include <memory>

#include "server/worker/setup.h"

namespace hone {

// The testbed must outlive it.
absl::StatusOr<std::unique_ptr<Setup>> SetUpProduct(Testbed& testbed, const worker::Task& task);

}  // namespace hone
