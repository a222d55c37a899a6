#pragma once

#include "absl/status/statusor.h"
#include "hone/worker/worker.pb.h"

namespace hone {

// Compile(), within the request's limit on memory. A compiler that needs more fails.
absl::StatusOr<worker::CompileReply> CompileWithinLimit(const worker::CompileRequest& request);

}  // namespace hone
