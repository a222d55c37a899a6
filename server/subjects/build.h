// One verified kernel, for a caller that cannot wait for a search.
#pragma once

#include "absl/status/statusor.h"
#include "server/search/job_run.h"

namespace hone {

// For a product, the first config to pass its trial, by their estimates. It does not wait for the
// device's other users, so the trial's time means nothing, and is not stored.
absl::StatusOr<worker::Contender> BuildFirstKernel(JobRun& run);

}  // namespace hone
