#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "client/cli/local_daemon.h"
#include "client/lib/connection.h"

namespace hone::cli {

// A connection to the daemon that the command line names, or with --local to a private one, or else
// to this host's.
class Session {
 public:
  // It starts the user's own daemon if none runs, and the verb adds to the store or there is one.
  static absl::StatusOr<Session> Open(const Arguments& arguments);

  Connection& connection() const { return *connection_; }

  // Gives a private daemon a moment to record that its jobs were cancelled. Stopped at once, it
  // would resume them at its next start.
  void AwaitCancelledJobs() const;

 private:
  Session() = default;

  std::unique_ptr<LocalDaemon> daemon_;  // First, so that it outlives the connection.
  std::unique_ptr<Connection> connection_;
};

// The daemon may see more GPUs than this process does. Under $CUDA_VISIBLE_DEVICES, this makes the
// process's first device the default, if this host's daemon is the one to ask.
void DefaultToVisibleDevice(Arguments& arguments);

}  // namespace hone::cli
