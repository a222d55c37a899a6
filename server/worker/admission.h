// Whether a job can start without harm to a GPU's other users, or to its own timings.
#pragma once

#include "absl/status/status.h"
#include "hone/worker/worker.pb.h"

namespace hone {

// RESOURCE_EXHAUSTED says what to wait for. `has_context` is whether this process has opened the
// GPU, and so counts among its users.
absl::Status Admit(const worker::AdmitRequest& request, bool has_context);

}  // namespace hone
