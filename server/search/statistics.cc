#include "server/search/statistics.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace hone {
namespace {

constexpr double kTailProbability = 0.025;

// The most samples that can be left out at each end. The number of samples below the true median is
// binomial, and the interval misses it when that number is no greater than those left out.
size_t SamplesOutsideInterval(size_t count) {
  const auto n = static_cast<double>(count);
  double log_probability = -n * std::log(2.0);
  double tail = std::exp(log_probability);
  for (size_t outside = 0;; ++outside) {
    const auto next = static_cast<double>(outside + 1);
    log_probability += std::log((n - next + 1) / next);
    tail += std::exp(log_probability);
    if (tail > kTailProbability) return outside;
  }
}

}  // namespace

Median MedianOf(std::vector<double> samples) {
  if (samples.empty()) return {};
  std::ranges::sort(samples);
  const size_t count = samples.size();
  const size_t outside = SamplesOutsideInterval(count);
  return {.value = (samples[(count - 1) / 2] + samples[count / 2]) / 2,
          .low = samples[outside],
          .high = samples[count - 1 - outside]};
}

Median SpeedupOf(std::span<const double> baseline, std::span<const double> contender) {
  std::vector<double> ratios(std::min(baseline.size(), contender.size()));
  for (size_t i = 0; i < ratios.size(); ++i) {
    // An empty problem may take no time at all.
    ratios[i] = contender[i] > 0 ? baseline[i] / contender[i] : 1;
  }
  return MedianOf(std::move(ratios));
}

size_t PickWinner(std::span<const std::vector<double>> samples, bool baseline_may_stay) {
  size_t winner = 0;
  double winner_us = std::numeric_limits<double>::infinity();
  for (size_t i = 1; i < samples.size(); ++i) {
    const double time_us = MedianOf(samples[i]).value;
    if (time_us < winner_us && (!baseline_may_stay || SpeedupOf(samples[0], samples[i]).low > 1)) {
      winner = i;
      winner_us = time_us;
    }
  }
  return winner;
}

}  // namespace hone
