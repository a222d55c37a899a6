// A client that sends whatever bytes it is given, to any method.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/lib/credentials.h"

namespace hone::test {

// On a connection of its own, sends one message. Returns the replies, one after the other.
absl::StatusOr<std::string> RawCall(const std::string& address, const std::string& method,
                                    const std::string& request,
                                    const Credentials& credentials = {});

}  // namespace hone::test
