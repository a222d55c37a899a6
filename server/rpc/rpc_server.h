#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace hone {

class Api;
class Metrics;

// Serves the API over gRPC, with its health and reflection services, until it is destroyed.
class RpcServer {
 public:
  // Each address has passed CheckAddress().
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(std::span<const std::string> addresses,
                                                          Api& api, Metrics& metrics);
  ~RpcServer();

  // With the ports that were picked in place of port 0.
  const std::vector<std::string>& addresses() const { return addresses_; }

 private:
  struct State;

  RpcServer(Api& api, Metrics& metrics);

  const std::unique_ptr<State> state_;
  std::vector<std::string> addresses_;
};

}  // namespace hone
