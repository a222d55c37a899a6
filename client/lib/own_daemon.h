// The user's own daemon, which runs only while it is needed.
#pragma once

#include <memory>

#include "client/lib/connection.h"
#include "client/lib/honed_process.h"

namespace hone {

// Fails if the default socket's path is too long for a daemon to listen on it.
absl::Status CheckOwnSocketPath();

// Connects to this host's daemon. If none answers, it first starts one on the default store and
// socket, which outlives this process and leaves when it has been idle. Any number of processes may
// call it at once.
absl::StatusOr<std::unique_ptr<Connection>> OpenOrStartDaemon(const HonedProgram& program,
                                                              const Credentials& credentials);

}  // namespace hone
