#include "server/worker/timer.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <numeric>
#include <thread>

#include "support/status.h"

namespace hone {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;

// A call that lasts this many spans needs no warm-up to speak of.
constexpr double kSpansOfLongCall = 10;
constexpr double kSpansOfLongQuickCall = 2;
constexpr double kIdleFactorOfQuickTrial = 0.5;
constexpr double kMaxIdleUs = 100e3;
// Long enough for the clock to settle at the power cap, and for a sample to span its wandering.
constexpr std::chrono::seconds kHeatingTime(1);
constexpr double kSustainedSpanUs = 20e3;
// An empty problem takes no time, and ratios need some.
constexpr double kMinCallUs = 1e-3;

// Whether more samples could move the median by much. From four on, one may be disturbed.
bool Agree(std::span<const double> samples_us) {
  constexpr double kSpread = 1.01;
  const double bound = kSpread * std::ranges::min(samples_us);
  return std::ranges::count_if(samples_us, [bound](double each) { return each > bound; }) <=
         (samples_us.size() < 4 ? 0 : 1);
}

}  // namespace

bool HasEnoughSamples(std::span<const double> samples_us, double best_us, double elapsed_us) {
  constexpr size_t kFewSamples = 3;
  constexpr size_t kMaxSamples = 7;
  constexpr double kTrialUs = 15e3;
  constexpr double kLongTrialUs = 1e6;
  // Noise only ever adds time, so the fastest sample is the one to judge a loser by.
  const double behind = best_us > 0 ? std::ranges::min(samples_us) / best_us : 0;
  if (behind > (samples_us.size() == 1 ? 2 : 1.15) || elapsed_us > kLongTrialUs) return true;
  if (Agree(samples_us) && samples_us.size() >= (behind > 1.03 ? 2 : kFewSamples)) return true;
  return samples_us.size() >= (elapsed_us > kTrialUs ? kFewSamples : kMaxSamples);
}

absl::StatusOr<std::vector<double>> Timer::Trial(const Calls& calls, double best_us) {
  const Clock::time_point start = Clock::now();
  HONE_ASSIGN_OR_RETURN(const Sampler sampler,
                        Calibrate(calls, testbed_.limits().trial_span_us, calls.has_quick_trials));
  std::vector<double> samples_us = {sampler.first_us};
  while (!HasEnoughSamples(samples_us, best_us, Microseconds(Clock::now() - start).count())) {
    HONE_ASSIGN_OR_RETURN(samples_us.emplace_back(), SampleAfterGap(sampler));
  }
  return samples_us;
}

absl::StatusOr<RaceResult> Timer::Race(std::span<const Calls> contenders, int rounds,
                                       bool sustained, int min_rounds) {
  const double span_us = sustained ? kSustainedSpanUs : 2 * testbed_.limits().trial_span_us;
  HONE_ASSIGN_OR_RETURN(const std::vector<Sampler> samplers, CalibrateAll(contenders, span_us));
  RaceResult result;
  result.times_us.resize(contenders.size());
  HONE_RETURN_IF_ERROR(sustained ? Sustain(samplers, rounds, result)
                                 : Interleave(samplers, rounds, min_rounds, result));
  return result;
}

absl::StatusOr<worker::EnergyReply> Timer::Meter(std::span<const Calls> contenders, int rounds,
                                                 const MeterTimes& times) {
  HONE_ASSIGN_OR_RETURN(const std::vector<Sampler> samplers,
                        CalibrateAll(contenders, kSustainedSpanUs));
  worker::EnergyReply reply;
  reply.mutable_joules()->Resize(static_cast<int>(samplers.size()) * rounds, 0);
  // In turn, since a GPU draws more as it warms.
  for (int round = 0; round < rounds; ++round) {
    for (const size_t i : ShuffledOrder(samplers.size())) {
      HONE_ASSIGN_OR_RETURN(reply.mutable_joules()->at(static_cast<int>(i) * rounds + round),
                            SampleJoules(samplers[i], times));
    }
    testbed_.Observe(*reply.mutable_conditions());
  }
  return reply;
}

// Reading the counter is slow, so another thread does it, and the device never pauses.
absl::StatusOr<double> Timer::SampleJoules(const Sampler& sampler, const MeterTimes& times) {
  std::future<absl::StatusOr<double>> meter =
      std::async(std::launch::async, MeasureWatts, [this] { return testbed_.Joules(); }, times);
  const Clock::time_point start = Clock::now();
  int64_t calls = 0;
  do {
    HONE_RETURN_IF_ERROR(Sample(sampler).status());
    calls += sampler.warm_up_calls + sampler.timed_calls;
  } while (meter.wait_for(Clock::duration::zero()) != std::future_status::ready);
  const std::chrono::duration<double> elapsed = Clock::now() - start;
  HONE_ASSIGN_OR_RETURN(const double watts, meter.get());
  return watts * elapsed.count() / static_cast<double>(calls);
}

absl::StatusOr<std::vector<Timer::Sampler>> Timer::CalibrateAll(std::span<const Calls> contenders,
                                                                double span_us) {
  std::vector<Sampler> samplers;
  for (const Calls& calls : contenders) {
    // What a first call alone pays for, such as loading code, must not set the burst's length.
    if (calls.restore) HONE_RETURN_IF_ERROR(calls.restore());
    HONE_RETURN_IF_ERROR(calls.next(nullptr));
    HONE_ASSIGN_OR_RETURN(samplers.emplace_back(), Calibrate(calls, span_us));
  }
  return samplers;
}

// Starts from one bare call, and lengthens the burst until it fills most of the span.
absl::StatusOr<Timer::Sampler> Timer::Calibrate(const Calls& calls, double span_us, bool is_quick) {
  const Rotation& rotation = calls.rotation;
  // Two thirds of the calls are timed.
  const int64_t max_calls = rotation.laps ? testbed_.limits().max_calls : rotation.copies;
  const int64_t max_timed_calls = 2 * max_calls / 3;
  const double usual = testbed_.limits().idle_factor;
  const double idle_factor = is_quick ? std::min(usual, kIdleFactorOfQuickTrial) : usual;
  Burst burst{.call = calls.next, .cold = calls.cold};
  while (true) {
    Sampler sampler{.restore = calls.restore,
                    .timed_calls = burst.timed_calls,
                    .warm_up_calls = burst.warm_up_calls,
                    .idle_factor = idle_factor};
    HONE_ASSIGN_OR_RETURN(sampler.stopwatch, testbed_.MakeStopwatch(burst));
    HONE_ASSIGN_OR_RETURN(sampler.first_us, SampleAfterGap(sampler));
    const double spans = sampler.first_us * static_cast<double>(burst.timed_calls) / span_us;
    const bool long_enough = burst.warm_up_calls == 0
                                 ? spans >= (is_quick ? kSpansOfLongQuickCall : kSpansOfLongCall)
                                 : spans >= 0.5 || burst.timed_calls == max_timed_calls;
    if (long_enough) return sampler;
    burst.timed_calls =
        std::min(static_cast<int64_t>(std::ceil(span_us / sampler.first_us)), max_timed_calls);
    burst.warm_up_calls = (burst.timed_calls + 1) / 2;
  }
}

absl::StatusOr<double> Timer::Sample(const Sampler& sampler) {
  const TestbedLimits& limits = testbed_.limits();
  if (sampler.restore) HONE_RETURN_IF_ERROR(sampler.restore());
  const Clock::time_point start = Clock::now();
  HONE_ASSIGN_OR_RETURN(const double burst_us, sampler.stopwatch());
  const Clock::time_point end = Clock::now();
  const double idle_us = std::clamp(sampler.idle_factor * Microseconds(end - start).count(),
                                    limits.min_idle_us, kMaxIdleUs);
  idle_until_ = end + std::chrono::duration_cast<Clock::duration>(Microseconds(idle_us));
  return std::max(burst_us / static_cast<double>(sampler.timed_calls), kMinCallUs);
}

absl::StatusOr<double> Timer::SampleAfterGap(const Sampler& sampler) {
  std::this_thread::sleep_until(idle_until_);
  return Sample(sampler);
}

absl::Status Timer::Interleave(std::span<const Sampler> samplers, int rounds, int min_rounds,
                               RaceResult& result) {
  for (int round = 0; round < rounds; ++round) {
    for (const size_t i : ShuffledOrder(samplers.size())) {
      HONE_ASSIGN_OR_RETURN(result.times_us[i].emplace_back(), SampleAfterGap(samplers[i]));
    }
    testbed_.Observe(result.conditions);
    if (min_rounds > 0 && round + 1 >= min_rounds && std::ranges::all_of(result.times_us, Agree))
      break;
  }
  return absl::OkStatus();
}

absl::Status Timer::Sustain(std::span<const Sampler> samplers, int rounds, RaceResult& result) {
  for (const size_t i : ShuffledOrder(samplers.size())) {
    for (const auto hot = Clock::now() + kHeatingTime; Clock::now() < hot;) {
      HONE_RETURN_IF_ERROR(Sample(samplers[i]).status());
    }
    for (int round = 0; round < rounds; ++round) {
      HONE_ASSIGN_OR_RETURN(result.times_us[i].emplace_back(), Sample(samplers[i]));
    }
    testbed_.Observe(result.conditions);  // Only now, since it would make a gap.
  }
  return absl::OkStatus();
}

std::vector<size_t> Timer::ShuffledOrder(size_t count) {
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random_);
  return order;
}

}  // namespace hone
