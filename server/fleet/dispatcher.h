#pragma once

#include <list>
#include <thread>

#include "server/fleet/ledger.h"
#include "server/fleet/link.h"
#include "server/fleet/shared_lane.h"
#include "server/jobs/job_queue.h"

namespace hone {

// The thread that offers this node's shared jobs to the fleet, and relays what becomes of them.
// A job stays in the queue and the database until it ends, and is offered again whenever nothing is
// heard of it. So no message has to arrive.
class Dispatcher {
 public:
  Dispatcher(const Link& link, const Devices& devices, JobQueue& queue, SharedLane& lane,
             Ledger& ledger, Catalog& catalog, Metrics& metrics);

 private:
  struct Offer {
    Turn turn;
    const v1::Device* device = nullptr;  // Null for a class that this node lacks.
    std::string queue;
    std::string subject;
    std::optional<Broker::Subscription> news;
    bool started = false;
    bool counted = false;
    bool urgent = false;
    std::optional<ElapsedTime>
        untaken;  // Since it was offered or refused, until a node works on it.
    int strikes = 0;
    ElapsedTime quiet;
    absl::Duration patience;  // With that much quiet, it is offered again.
    absl::Duration backoff;
  };

  void Work(const std::stop_token& stop);
  bool Wants(const std::string& device, CallId call) const;
  Offer MakeOffer(Turn turn, bool urgent) const;
  void Urge(Broker& broker, Offer& offer);
  // These return whether the offer goes on.
  bool Tend(const std::shared_ptr<Broker>& broker, Offer& offer);
  bool Hear(const fleet::News& news, Offer& offer);
  bool HearRefusal(const fleet::News& news, Offer& offer);
  void Renew(Broker& broker, Offer& offer);
  void BackOff(Offer& offer) const;
  void Withdraw(Broker& broker, const Offer& offer) const;
  void Conclude(const fleet::News& news, const Offer& offer);

  const Link& link_;
  const Devices& devices_;
  JobQueue& queue_;
  SharedLane& lane_;
  Ledger& ledger_;
  Catalog& catalog_;
  Metrics& metrics_;
  std::list<Offer> offers_;
  bool stalled_ = false;  // The broker failed to answer in this round.
  std::jthread thread_;
};

}  // namespace hone
