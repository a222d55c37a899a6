// A node's part in a fleet. docs/fleet.md describes the whole.
#pragma once

#include <deque>
#include <optional>

#include "server/fleet/consumer.h"
#include "server/fleet/dispatcher.h"
#include "server/fleet/exchange.h"

namespace hone {

// It must outlive the threads that run the queue's jobs.
class Fleet {
 public:
  // The settings have passed Broker::Check(), `id` is from NodeId(), and `lane` is the routing of
  // `queue`. It does not wait for the broker.
  Fleet(const FleetSettings& settings, const std::string& id, const Devices& devices,
        Database& database, Catalog& catalog, JobQueue& queue, SharedLane& lane, Metrics& metrics,
        const Limits& limits);
  ~Fleet();

  const Link& link() const { return link_; }

 private:
  Ledger ledger_;
  Link link_;
  Exchange exchange_;
  std::optional<Dispatcher> dispatcher_;
  std::deque<Consumer> consumers_;
};

// The name takes part, so that nodes whose databases are copies of one still differ.
absl::StatusOr<std::string> NodeId(const std::string& name, Database& database);

}  // namespace hone
