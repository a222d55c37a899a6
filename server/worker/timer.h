// Taking samples of verified configs.
#pragma once

#include <chrono>
#include <random>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "hone/worker/worker.pb.h"
#include "server/worker/power_meter.h"
#include "server/worker/setup.h"
#include "server/worker/testbed.h"

namespace hone {

struct RaceResult {
  std::vector<std::vector<double>> times_us;  // By contender, then by round.
  v1::Conditions conditions;
};

// Whether a trial can stop. `best_us` is the time to beat, or zero.
bool HasEnoughSamples(std::span<const double> samples_us, double best_us, double elapsed_us);

// A sample is the time of one call, averaged over a burst of them. The timer lives as long as its
// testbed, because the idle gap after one request's last sample may reach into the next request.
class Timer {
 public:
  explicit Timer(Testbed& testbed) : testbed_(testbed) {}

  // See TrialRequest.
  absl::StatusOr<std::vector<double>> Trial(const Calls& calls, double best_us);

  // See RaceRequest.
  absl::StatusOr<RaceResult> Race(std::span<const Calls> contenders, int rounds, bool sustained,
                                  int min_rounds = 0);

  // See EnergyRequest.
  absl::StatusOr<worker::EnergyReply> Meter(std::span<const Calls> contenders, int rounds,
                                            const MeterTimes& times = {});

 private:
  using Clock = std::chrono::steady_clock;

  struct Sampler {
    Stopwatch stopwatch;
    std::function<absl::Status()> restore;
    int64_t timed_calls = 1;
    int64_t warm_up_calls = 0;
    double idle_factor = 0;
    double first_us = 0;  // The sample that showed the burst to be long enough.
  };

  absl::StatusOr<Sampler> Calibrate(const Calls& calls, double span_us, bool is_quick = false);
  absl::StatusOr<std::vector<Sampler>> CalibrateAll(std::span<const Calls> contenders,
                                                    double span_us);
  absl::StatusOr<double> SampleJoules(const Sampler& sampler, const MeterTimes& times);
  absl::StatusOr<double> Sample(const Sampler& sampler);
  absl::StatusOr<double> SampleAfterGap(const Sampler& sampler);
  absl::Status Interleave(std::span<const Sampler> samplers, int rounds, int min_rounds,
                          RaceResult& result);
  absl::Status Sustain(std::span<const Sampler> samplers, int rounds, RaceResult& result);
  std::vector<size_t> ShuffledOrder(size_t count);

  Testbed& testbed_;
  Clock::time_point idle_until_;
  std::mt19937 random_{std::random_device()()};
};

}  // namespace hone
