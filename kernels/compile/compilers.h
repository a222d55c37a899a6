// The two compilers behind compile.h, with its contracts.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "hone/worker/worker.pb.h"

namespace hone {

absl::StatusOr<worker::CompileReply> CompileForGpu(const worker::CompileRequest& request);
std::string GpuCompilerVersion();

absl::StatusOr<worker::CompileReply> CompileForHost(const worker::CompileRequest& request);
std::string HostCompilerVersion();

}  // namespace hone
