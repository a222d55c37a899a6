// A node's part in a fleet. docs/fleet.md describes the whole.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "server/fleet/settings.h"
#include "server/jobs/limits.h"

namespace hone {

class Catalog;
class Database;
class Devices;
class JobQueue;
class Metrics;
class SharedLane;

// It must outlive the threads that run the queue's jobs. Thread-safe.
class Fleet {
 public:
  // `lane` is the routing of `queue`. It does not wait for the broker. An error means that the
  // settings cannot work.
  static absl::StatusOr<std::unique_ptr<Fleet>> Join(const FleetSettings& settings,
                                                     const Devices& devices, Database& database,
                                                     Catalog& catalog, JobQueue& queue,
                                                     SharedLane& lane, Metrics& metrics,
                                                     const Limits& limits);
  ~Fleet();

  const std::string& name() const;

  // The devices of the other nodes, each with its class as its id.
  absl::StatusOr<std::vector<v1::Device>> Roster() const;
  // One of those, by that id.
  absl::StatusOr<v1::Device> Find(absl::string_view device_class) const;

 private:
  struct Parts;
  explicit Fleet(std::unique_ptr<Parts> parts);

  const std::unique_ptr<Parts> parts_;
};

}  // namespace hone
