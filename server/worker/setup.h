// A subject, set up on a device.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hone/worker/worker.pb.h"
#include "server/worker/testbed.h"

namespace hone {

// How many copies of the operands the timed calls go round.
struct Rotation {
  int64_t copies = 1;
  // Whether an operand has left the L2 by the time its turn comes again. If the cache is to be cold
  // and this is false, a sample uses each copy at most once.
  bool laps = true;
};

// For a cold cache. A call moves `touched_bytes`, and one more copy takes `copy_bytes`.
Rotation PlanRotation(int64_t touched_bytes, int64_t copy_bytes, const TestbedLimits& limits);

// FAILED_PRECONDITION if the device could never hold so much, or it is more than `max_bytes`, where
// zero is no limit.
absl::Status CheckMemory(int64_t bytes, int64_t max_bytes, const TestbedLimits& limits);

struct Verdict {
  std::string fault;   // What was wrong and where. Empty if nothing was.
  double call_us = 0;  // By the host's clock, if one call was timed so.
};

// A config that is ready to be verified and timed. It keeps its binary loaded.
struct Calls {
  // Runs it once or twice, and judges its outputs.
  std::function<absl::StatusOr<Verdict>()> verify;
  // Enqueues one call, on the copy that has gone unused for longest.
  std::function<absl::Status(Stream)> next;
  // If set, it must precede each sample.
  std::function<absl::Status()> restore;
  Rotation rotation;
  bool cold = true;
  // Its first call may be right and later ones not, as where it has static variables.
  bool may_keep_state = false;
  // Its search needs hundreds of trials, so they rest less and take a shorter call as a sample.
  bool has_quick_trials = false;
};

class Setup {
 public:
  virtual ~Setup() = default;

  // Runs the config whose outputs are right, unless it has already.
  virtual absl::Status TakeReference(const worker::Contender& /*reference*/) {
    return absl::OkStatus();
  }

  // See PrepareReply.
  virtual absl::StatusOr<std::vector<std::string>> VendorConfigs() = 0;

  // Earlier results are void. For a race, one more may follow them: see RaceReply's `bare`.
  virtual absl::StatusOr<std::vector<Calls>> Load(
      std::span<const worker::Contender* const> contenders, bool for_race) = 0;

  // After a config has failed, and may have written anywhere. False if it must be made anew.
  virtual bool Recover() = 0;
};

}  // namespace hone
