// Fits sm90's Rates to recorded timings, and prints them in order. Usage: fit FILE.csv...
#include <algorithm>
#include <bit>
#include <cmath>
#include <iostream>
#include <map>
#include <numeric>

#include "absl/strings/str_format.h"
#include "bench/recording.h"
#include "kernels/families/sm90/rates.h"

namespace hone::bench {
namespace {

constexpr size_t kCount = sizeof(sm90::Rates) / sizeof(double);
using Numbers = std::array<double, kCount>;
using Vector = std::vector<double>;

struct Sample {
  sm90::Settings settings;
  double time_us;
  double weight;
};

struct Group {
  Problem problem;
  Target target;
  std::vector<Sample> samples;
};

// Fast configs count most. Those that differ only in lesser knobs share their weight.
Group GroupOf(const Recording& recording, const Problem& problem) {
  const auto kind = [](const Config& config) {
    std::string text;
    for (const char* knob :
         {"tile", "swap_ab", "cluster", "split_k", "blocks_per_sm", "schedule", "store"})
      text += *config.Find(knob) + ",";
    return text;
  };
  std::map<std::string, int> counts;
  for (const Timing& each : recording.timings) ++counts[kind(each.config)];
  const double best_us = std::ranges::min(recording.timings, {}, &Timing::time_us).time_us;
  Group group = {problem, recording.target};
  for (const auto& [config, time_us] : recording.timings) {
    group.samples.push_back({Sm90Family().SettingsOf(problem, group.target, config), time_us,
                             std::pow(best_us / time_us, 3) / std::sqrt(counts[kind(config)])});
  }
  return group;
}

// The terms whose squares are to be least. `logs` are those of the rates over today's.
Vector Residuals(const std::vector<Group>& groups, const Numbers& logs, sm90::Rates& rates) {
  constexpr double kForgivenShare =
      0.8;  // Of what a problem's errors share, which changes no rank.
  constexpr double kCostOfOptimism = 1.8;
  constexpr double kOutlier = 0.05;
  constexpr double kPullToToday = 0.015;
  auto numbers = std::bit_cast<Numbers>(sm90::Rates());
  Vector residuals;
  for (size_t i = 0; i < kCount; ++i) {
    numbers[i] *= std::exp(logs[i]);
    residuals.push_back(kPullToToday * logs[i]);
  }
  rates = std::bit_cast<sm90::Rates>(numbers);
  for (const auto& [problem, target, samples] : groups) {
    Vector errors;
    double sum = 0;
    double weights = 0;
    for (const auto& [settings, time_us, weight] : samples) {
      errors.push_back(std::log(sm90::EstimateUs(problem, target, settings, rates) / time_us));
      sum += weight * weight * errors.back();
      weights += weight * weight;
    }
    for (size_t i = 0; i < errors.size(); ++i) {
      const double error = errors[i] - kForgivenShare * sum / weights;
      const double term = error * samples[i].weight * (error < 0 ? kCostOfOptimism : 1);
      residuals.push_back(term / std::pow(1 + std::pow(term / kOutlier, 2), 0.25));
    }
  }
  return residuals;
}

double Dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// A damped Gauss-Newton step, by Gauss-Seidel on the normal equations.
Numbers Step(const std::vector<Vector>& slopes, const Vector& residuals, double damping) {
  constexpr int kSweeps = 2000;
  std::array<Numbers, kCount> matrix{};
  Numbers right{};
  for (size_t i = 0; i < kCount; ++i) {
    for (size_t j = 0; j < kCount; ++j) matrix[i][j] = Dot(slopes[i], slopes[j]);
    matrix[i][i] += damping;
    right[i] = -Dot(slopes[i], residuals);
  }
  Numbers step{};
  for (size_t turn = 0; turn < kSweeps * kCount; ++turn) {
    const size_t i = turn % kCount;
    step[i] += (right[i] - std::inner_product(step.begin(), step.end(), matrix[i].begin(), 0.0)) /
               matrix[i][i];
  }
  return step;
}

sm90::Rates Fit(const std::vector<Group>& groups) {
  constexpr int kSteps = 30;
  constexpr double kNudge = 0.01;
  Numbers logs{};
  sm90::Rates rates;
  double damping = 1;
  for (int turn = 0; turn < kSteps; ++turn) {
    const Vector residuals = Residuals(groups, logs, rates);
    std::vector<Vector> slopes;
    for (size_t i = 0; i < kCount; ++i) {
      Numbers nudged = logs;
      nudged[i] += kNudge;
      Vector& slope = slopes.emplace_back(Residuals(groups, nudged, rates));
      for (size_t j = 0; j < slope.size(); ++j) slope[j] = (slope[j] - residuals[j]) / kNudge;
    }
    Numbers next = Step(slopes, residuals, damping);
    std::ranges::transform(next, logs, next.begin(), std::plus());
    const Vector after = Residuals(groups, next, rates);
    const bool better = Dot(after, after) < Dot(residuals, residuals);
    if (better) logs = next;
    damping *= better ? 0.4 : 5;
  }
  Residuals(groups, logs, rates);
  return rates;
}

}  // namespace
}  // namespace hone::bench

int main(int argc, char** argv) {
  std::vector<hone::bench::Group> groups;
  for (const auto& recording : hone::bench::RecordingsOrExit(argc, argv)) {
    if (recording.problem) groups.push_back(hone::bench::GroupOf(recording, *recording.problem));
  }
  for (const double rate : std::bit_cast<hone::bench::Numbers>(hone::bench::Fit(groups))) {
    std::cout << absl::StrFormat("%.4g\n", rate);
  }
}
