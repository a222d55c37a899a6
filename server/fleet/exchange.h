#pragma once

#include <thread>

#include "server/fleet/ledger.h"
#include "server/fleet/link.h"

namespace hone {

// The two threads that carry records between the ledger and the broker's stream of results. The
// ledger is what lasts: a broker that has lost its data is told everything again.
class Exchange {
 public:
  Exchange(const Link& link, const Devices& devices, Ledger& ledger, Database& database,
           Metrics& metrics);

  // The link must then be ended, or the destructor waits for a fetch.
  void Stop();

 private:
  void KeepSending(const std::stop_token& stop);
  absl::Status Send();
  void ShowReadings();

  void KeepReceiving(const std::stop_token& stop);
  absl::Status Receive(const std::shared_ptr<Broker>& broker, const std::stop_token& stop);
  absl::StatusOr<uint64_t> PlaceIn(Broker& broker);
  absl::Status Take(const Delivery& delivery);

  const Link& link_;
  std::string reader_;  // What decides which records the ledger keeps.
  Ledger& ledger_;
  Database& database_;
  Metrics& metrics_;
  std::jthread sender_;
  std::jthread receiver_;
};

// Hexadecimal, and unlike any other.
std::string RandomToken();

}  // namespace hone
