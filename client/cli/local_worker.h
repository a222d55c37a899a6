// A hone-worker's services without a daemon. Each call starts its own worker.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hone/worker/worker.pb.h"

namespace hone::cli {

// This host's GPUs, then its CPU.
absl::StatusOr<worker::ProbeReply> ProbeDevices();

// A source that the compiler refuses is an error too.
absl::StatusOr<worker::CompileReply> CompileSource(const std::string& source,
                                                   const std::string& arch, bool emit_ptx);

}  // namespace hone::cli
