// A Unix socket whose connections hone accepts itself. gRPC's own listener would take a live socket
// over, leave its mode to the umask, and not tell who is calling.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "support/descriptor.h"

namespace hone {

class SocketListener {
 public:
  // Only this user may connect, and the members of `group`.
  static absl::StatusOr<std::unique_ptr<SocketListener>> Open(const std::string& path,
                                                              std::optional<gid_t> group);
  ~SocketListener();

  // From now on gives `take` each connection, which does not block, on a thread of its own.
  void Start(std::function<void(int connection)> take);

 private:
  SocketListener(std::string path, Descriptor lock);

  const std::string path_;
  const Descriptor lock_;
  const Descriptor socket_;
  bool bound_ = false;
  std::jthread thread_;
};

}  // namespace hone
