// From a family's source, or a user's, to a binary.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hone/worker/worker.pb.h"

namespace hone {

// Builds a cubin or PTX with NVRTC for an "sm_" architecture, or else a shared object with the
// `c++` on the PATH. Thread-safe.
//
// A source that the compiler refuses gives a reply with errors and no binary. An error status says
// nothing about the source: FAILED_PRECONDITION if there is no compiler for the architecture,
// INVALID_ARGUMENT if the architecture is unknown.
absl::StatusOr<worker::CompileReply> Compile(const worker::CompileRequest& request);

// The compiler that Compile() uses, such as "NVRTC 13.0". Empty if there is none.
std::string CompilerVersion(absl::string_view arch);

}  // namespace hone
