#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "hone/worker/worker.pb.h"

namespace hone {

// Against this best time, a trial's sampling ends as early as it can.
inline constexpr double kUnbeatableUs = 1e-3;

// One subject on a device. An error is ABORTED if and only if a kernel crashed or the device
// faulted, and DEADLINE_EXCEEDED if one hung.
class Measurer {
 public:
  virtual ~Measurer() = default;

  // An error that MeansLater() if the GPU is busy or short of memory, or with `alone` is in any
  // use.
  virtual absl::Status Admit(bool alone) = 0;

  // For a subject whose right outputs are this config's. It comes before any trial.
  virtual void SetReference(const worker::Contender& /*reference*/) {}

  // Returns the vendor's configs, the baseline first.
  virtual absl::StatusOr<std::vector<std::string>> Prepare() = 0;

  // Lengthens the deadlines, if need be, for a config whose calls are known to take this long.
  virtual void AllowFor(double /*call_us*/) {}

  // A crash or a hang is an outcome here, not an error.
  virtual absl::StatusOr<worker::TrialReply> Trial(worker::Contender contender,
                                                   double best_time_us) = 0;

  virtual absl::StatusOr<worker::RaceReply> Race(const std::vector<worker::Contender>& contenders,
                                                 int rounds, bool sustained) = 0;

  virtual absl::StatusOr<worker::EnergyReply> Meter(
      const std::vector<worker::Contender>& contenders, int rounds) = 0;

  // About how long one sample of a race takes, with its warm-up and its idle gap.
  virtual absl::Duration RaceSampleTime(double call_us) const = 0;
};

// The outcome for a config whose measurement ended with this error. A race after which an
// output is wrong ends with OUT_OF_RANGE. Unspecified for errors that are not the config's.
v1::Outcome OutcomeOfLoss(const absl::Status& error);

// Marks an error as coming of the host's or the device's present state, such as a lack of memory.
// It says nothing about a config or a problem, and the job should wait and go on.
absl::Status Later(absl::Status error);
bool MeansLater(const absl::Status& error);

}  // namespace hone
