#pragma once

#include <memory>

#include "server/worker/runner.h"
#include "server/worker/station.h"

namespace hone {

// The vendor's first pick for a problem's product alone, which it writes to scratch in A's type. It
// takes the problem's own calls. Null if there is no epilogue, or no such kernel.
absl::StatusOr<std::unique_ptr<Runner>> LoadBareGemm(Station& station, const Problem& problem);

}  // namespace hone
