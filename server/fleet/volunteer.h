#pragma once

#include <atomic>
#include <thread>

#include "server/fleet/ledger.h"
#include "server/fleet/link.h"
#include "server/jobs/job_queue.h"

namespace hone {

// The two threads that give a device's idle time to the fleet. One takes tickets from its class's
// queue, and the other verifies what other nodes have chosen. Both work through the job queue.
class Volunteer {
 public:
  Volunteer(const v1::Device& device, const Link& link, const Devices& devices, JobQueue& queue,
            Ledger& ledger, Metrics& metrics, const Limits& limits);

  // Hands back the ticket that it holds. The link must then be ended, or the destructor waits for a
  // fetch.
  void Stop();

 private:
  void KeepPulling(const std::stop_token& stop);
  fleet::News Serve(const Delivery& delivery, const std::stop_token& stop);
  absl::StatusOr<Order> OrderOf(const v1::Job& job) const;
  fleet::News Follow(const Order& order, const Delivery& delivery, const std::stop_token& stop);
  std::optional<fleet::News> EndingOf(const Order& order, const Inbox::Event& event);
  void Tell(const Delivery& delivery, fleet::News news) const;

  void KeepVerifying(const std::stop_token& stop);
  absl::Status Verify(const Problem& problem, const std::stop_token& stop);

  const v1::Device& device_;
  const Link& link_;
  const Devices& devices_;
  JobQueue& queue_;
  Ledger& ledger_;
  Metrics& metrics_;
  const Limits limits_;
  std::mutex ticket_mutex_;  // Held with a ticket.
  std::atomic<bool> verifying_ = false;
  std::jthread puller_;
  std::jthread verifier_;
};

}  // namespace hone
