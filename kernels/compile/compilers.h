// The two compilers behind compile.h, with its contracts.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hone/worker/worker.pb.h"

namespace hone {

absl::StatusOr<worker::CompileReply> CompileForGpu(const worker::CompileRequest& request);
std::string GpuCompilerVersion();

absl::StatusOr<worker::CompileReply> CompileForHost(const worker::CompileRequest& request);
std::string HostCompilerVersion();

struct CompilerRun {
  bool succeeded = false;
  std::string output;
  std::string errors;
};

// Runs the `c++` on the PATH, with `text` as its standard input.
absl::StatusOr<CompilerRun> RunHostCompiler(std::vector<std::string> arguments,
                                            absl::string_view text);

}  // namespace hone
