#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace hone {

// A device has lanes, by name, and always takes jobs from this one.
inline constexpr absl::string_view kOwnLane;

// Where the queue puts searches, and who takes them. A job with an action always waits in its
// device's own lane, and by default searches do too. It is asked under the queue's lock.
class Routing {
 public:
  virtual ~Routing() = default;

  // Always the same name, which outlives the queue.
  virtual absl::string_view LaneOfSearches() const { return kOwnLane; }

  // When this becomes true, call JobQueue::Wake().
  virtual bool DevicesTakeFrom(absl::string_view /*lane*/) const { return true; }

  // For a stored job whose device is not on this host: the device to resume it on, if any.
  virtual std::optional<std::string> Elsewhere(const std::string& /*device*/) const {
    return std::nullopt;
  }
};

}  // namespace hone
