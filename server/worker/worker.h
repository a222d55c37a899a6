// Answers the requests of worker.proto.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "hone/worker/worker.pb.h"
#include "server/worker/setup.h"
#include "server/worker/testbed.h"
#include "server/worker/timer.h"

namespace hone {

// It keeps the last device open, and the last subject set up on it.
class Worker {
 public:
  worker::Reply Handle(const worker::Request& request);

 private:
  absl::Status Dispatch(const worker::Request& request, worker::Reply& reply);

  absl::Status Open(const worker::Task& task);
  // The device is this worker's alone while the result is held.
  absl::StatusOr<std::shared_ptr<void>> SetUp(const worker::Task& task);
  bool ContextIsLost();

  absl::Status Prepare(const worker::PrepareRequest& request, worker::PrepareReply& reply);
  absl::Status Trial(const worker::TrialRequest& request, worker::TrialReply& reply);
  absl::Status VerifyAndTime(const worker::TrialRequest& request, worker::TrialReply& reply);
  absl::Status Race(const worker::RaceRequest& request, worker::RaceReply& reply);
  absl::Status Meter(const worker::EnergyRequest& request, worker::EnergyReply& reply);

  std::string device_;
  std::unique_ptr<Testbed> testbed_;
  std::unique_ptr<Timer> timer_;
  std::string subject_;  // That of `setup_`, serialised.
  std::unique_ptr<Setup> setup_;
};

}  // namespace hone
