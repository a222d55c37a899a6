// Verifying kernels that were tuned elsewhere.
#pragma once

#include "absl/status/status.h"
#include "kernels/choice/bundle.h"
#include "server/search/job_run.h"

namespace hone {

// Runs a choice's kernel and its alternative against the reference, for a range at both edges.
// FAILED_PRECONDITION, with the reason, if one is wrong. It stores nothing.
absl::Status Prove(JobRun& run, const Bundle& bundle, const v1::Choice& choice);

}  // namespace hone
