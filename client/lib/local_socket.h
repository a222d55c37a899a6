// Finding this host's daemon when none is named.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "support/descriptor.h"

namespace hone {

struct LocalSocket {
  Descriptor descriptor;  // Connected and non-blocking.
  std::string address;
};

// Tries the socket beside the default database and then the service's, until `patience` has passed.
// A client runs the code that it is served, so the process at the other end must be root's, this
// user's or the service's. UNAVAILABLE if none listens.
absl::StatusOr<LocalSocket> ConnectToLocalDaemon(absl::Duration patience);

// For a socket whose mode keeps this user out.
absl::Status Forbidden(const std::string& address);

}  // namespace hone
