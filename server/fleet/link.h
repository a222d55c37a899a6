#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "server/fleet/broker.h"
#include "server/jobs/devices.h"
#include "server/telemetry/elapsed_time.h"

namespace hone {

// Keeps a connection to the broker, and this node's devices on its list. Thread-safe.
class Link {
 public:
  // `id` names the node in subjects and keys.
  Link(FleetSettings settings, std::string id, const Devices& devices);

  // Null while there is no connection.
  std::shared_ptr<Broker> broker() const;
  // It has been gone or silent for longer than a change of leader takes.
  bool away() const;
  // The devices of the other nodes, each with its class as its id.
  absl::StatusOr<std::vector<v1::Device>> Roster() const;
  // One of those, by that id.
  absl::StatusOr<v1::Device> Find(absl::string_view device_class) const;
  // Takes the node off the list, and ends the connection for good.
  void Leave();

  const FleetSettings& settings() const { return settings_; }
  const std::string& id() const { return id_; }
  // Of all that is done to show that something is still there.
  absl::Duration beat() const { return settings_.patience / 3; }

 private:
  void Work(const std::stop_token& stop);
  absl::Status Beat();

  const FleetSettings settings_;
  const std::string id_;
  const Devices& devices_;
  mutable std::mutex mutex_;
  std::shared_ptr<Broker> broker_;
  ElapsedTime since_connected_;
  ElapsedTime since_answer_;
  std::jthread thread_;
};

}  // namespace hone
