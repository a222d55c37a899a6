#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "support/descriptor.h"

namespace hone::cli {

// A honed for this process alone, on a socket that has no name. It ends with this object or with
// the thread that started it, and writes its errors to standard error.
class LocalDaemon {
 public:
  // Returns once it serves. An empty `database` means honed's default.
  static absl::StatusOr<std::unique_ptr<LocalDaemon>> Start(const std::string& database);

  ~LocalDaemon();

  // The client's end of the connection. Call it once.
  Descriptor TakeSocket() { return std::move(socket_); }

 private:
  LocalDaemon() = default;

  Descriptor socket_;
  pid_t pid_ = -1;
};

}  // namespace hone::cli
