#pragma once

#include <deque>

#include "client/lib/entry.h"
#include "client/lib/loader.h"

namespace hone::client {

// Decides between a choice and cuBLASLt, and has what it takes loaded. Routes stay for as long as
// it does. Not thread-safe.
class Router {
 public:
  // `from_bundle`: every process must run the same kernel, even where cuBLASLt's would be faster.
  absl::StatusOr<const Route*> RouteFor(Loader& loader, const Entry& entry, bool from_bundle);

  // In place of a `refused` one: the route to an untuned kernel, or one that also says why there is
  // none.
  absl::StatusOr<const Route*> RouteTo(Loader& loader, const Entry& entry, const Route& refused,
                                       const absl::StatusOr<const Kernel*>& built);

 private:
  std::deque<Route> routes_;
};

}  // namespace hone::client
