#pragma once

#include <atomic>

#include "kernels/runtime/choice/choice_index.h"
#include "server/jobs/devices.h"
#include "server/jobs/routing.h"

namespace hone {

// In a fleet, searches wait in a lane of their own for the Dispatcher. A device takes from it only
// while the broker is away. Thread-safe.
class SharedLane final : public Routing {
 public:
  static constexpr absl::string_view kName = "shared";

  absl::string_view LaneOfSearches() const override { return kName; }
  bool DevicesTakeFrom(absl::string_view lane) const override { return lane != kName || away_; }

  // Other nodes may have a class that this one lacks.
  std::optional<std::string> Elsewhere(const std::string& device) const override {
    return IsClassKey(device) ? std::optional(CanonicalClassKey(device)) : std::nullopt;
  }

  // Returns whether that is a change.
  bool SetBrokerAway(bool away) { return away_.exchange(away) != away; }

 private:
  std::atomic<bool> away_ = false;
};

}  // namespace hone
