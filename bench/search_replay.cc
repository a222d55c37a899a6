#include "bench/search_replay.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <random>
#include <ranges>

#include "server/subjects/warm_start.h"

namespace hone::bench {
namespace {

constexpr size_t kCompilers = 16;
constexpr size_t kMaxSeeds = 160;
constexpr int kRepeats = 8;

struct Outcome {
  double trials = 0;
  double best_us = HUGE_VAL;
};

class Replay {
 public:
  explicit Replay(const Recording& recording)
      : problem_(recording.problem.value()), target_(recording.target) {
    for (const auto& [config, time_us] : recording.timings) {
      times_us_[ToString(config)] = time_us;
      all_.push_back({config, FamilyOf(config.family).EstimateUs(problem_, target_, config)});
    }
  }

  double BestUs() const { return std::ranges::min(std::views::values(times_us_)); }

  double FirstEstimateUs(std::mt19937& random) { return TimeOf(Seeds(random).front()); }

  // Configs come back in the order in which they went out, with all compilers busy.
  Outcome Search(std::mt19937& random, double patience) {
    SearchPolicy::Space space = SpaceOf(problem_, target_);
    space.seeds = Seeds(random);
    space.find_neighbours = std::bind_front(&Replay::Neighbours, this);
    SearchPolicy policy(std::move(space), patience);
    Outcome outcome;
    std::deque<Estimate> window;
    for (size_t taken = 0;; ++taken) {
      while (window.size() < kCompilers) {
        std::optional<Estimate> next = policy.Next();
        if (!next) break;
        window.push_back(*std::move(next));
      }
      if (window.empty() || (taken % kCompilers == 0 && !policy.IsWorthWaiting())) return outcome;
      if (const Estimate& first = window.front(); policy.IsWorthTrying(first.config)) {
        policy.Record(first, TimeOf(first));
        outcome = {outcome.trials + 1, std::min(outcome.best_us, TimeOf(first))};
      } else {
        policy.Withdraw(first.config);
      }
      window.pop_front();
    }
  }

  double RandomUs(std::mt19937& random, double trials) {
    std::ranges::shuffle(all_, random);
    double best_us = HUGE_VAL;
    for (size_t i = 0; i < static_cast<size_t>(trials); ++i)
      best_us = std::min(best_us, TimeOf(all_[i]));
    return best_us;
  }

 private:
  static const Family& FamilyOf(const std::string& name) { return **FindFamily(name); }
  double TimeOf(const Estimate& each) const { return times_us_.at(ToString(each.config)); }

  std::vector<Estimate> Seeds(std::mt19937& random) {
    std::ranges::shuffle(all_, random);
    std::ranges::stable_sort(all_, {}, &Estimate::time_us);
    return {all_.begin(), all_.begin() + static_cast<int>(std::min(all_.size(), kMaxSeeds))};
  }

  // A recording has gaps, so these are the configs that differ in the fewest knobs.
  std::vector<Estimate> Neighbours(const Config& config) const {
    constexpr size_t kMinNeighbours = 20;
    std::map<int64_t, std::vector<const Estimate*>> by_distance;
    for (const Estimate& each : all_) {
      const auto differs = [&config](const auto& knob) {
        const std::string* own = config.Find(knob.first);
        return own == nullptr || *own != knob.second;
      };
      by_distance[std::ranges::count_if(each.config.knobs, differs)].push_back(&each);
    }
    std::vector<Estimate> near;
    for (const auto& [distance, ring] : by_distance) {
      if (near.size() >= kMinNeighbours ||
          (distance > 1 && ring.size() > kMaxSeeds && near.size() > 1))
        break;
      for (const Estimate* each : ring) near.push_back(*each);
    }
    return near;
  }

  Problem problem_;
  Target target_;
  std::map<std::string, double> times_us_;
  std::vector<Estimate> all_;
};

}  // namespace

ReplayResult ReplaySearch(const std::vector<Recording>& recordings, double patience) {
  std::mt19937 random(1);
  double trials = 0;
  std::array<double, 3> logs = {};
  for (const Recording& recording : recordings) {
    Replay replay(recording);
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      const Outcome outcome = replay.Search(random, patience);
      trials += outcome.trials;
      logs[0] += std::log(replay.BestUs() / outcome.best_us);
      logs[1] += std::log(replay.BestUs() / replay.RandomUs(random, outcome.trials));
      logs[2] += std::log(replay.BestUs() / replay.FirstEstimateUs(random));
    }
  }
  const auto runs = static_cast<double>(kRepeats * recordings.size());
  return {trials / runs, std::exp(logs[0] / runs), std::exp(logs[1] / runs),
          std::exp(logs[2] / runs)};
}

}  // namespace hone::bench
