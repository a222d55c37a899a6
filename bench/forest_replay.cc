#include "bench/forest_replay.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <set>

#include "server/search/forest_policy.h"

namespace hone::bench {
namespace {

constexpr size_t kSeeds = 2000;

std::vector<Knob> KnobsOf(const Recording& recording) {
  std::map<std::string, std::set<std::string>> values;
  for (const Timing& timing : recording.timings) {
    for (const auto& [knob, value] : timing.config.knobs) values[knob].insert(value);
  }
  std::vector<Knob> knobs;
  for (const auto& [name, all] : values) knobs.push_back({name, "", {all.begin(), all.end()}});
  return knobs;
}

}  // namespace

int TrialsToReach(const Recording& recording, double share, size_t compilers, uint32_t seed) {
  absl::flat_hash_map<std::string, double> times_us;
  for (const Timing& timing : recording.timings) times_us[ToString(timing.config)] = timing.time_us;
  const double best_us = std::ranges::min(recording.timings, {}, &Timing::time_us).time_us;

  std::mt19937 random(seed);
  const std::vector<Knob> knobs = KnobsOf(recording);
  ForestPolicy::Space space = {.knobs = knobs};
  std::vector<Timing> seeds;
  std::ranges::sample(recording.timings, std::back_inserter(seeds), kSeeds, random);
  std::ranges::shuffle(seeds, random);
  for (Timing& timing : seeds) space.seeds.push_back(std::move(timing.config));
  space.find_neighbours = [&](const Config& config) {
    std::vector<Config> neighbours;
    for (const Knob& knob : knobs) {
      Config changed = config;
      for (const std::string& value : knob.values) {
        changed.Set(knob.name, value);
        if (times_us.contains(ToString(changed))) neighbours.push_back(changed);
      }
    }
    return neighbours;
  };

  ForestPolicy policy(std::move(space), seed);
  std::deque<Config> window;
  for (int trials = 1;; ++trials, window.pop_front()) {
    while (window.size() < compilers) {
      std::optional<Config> next = policy.Next();
      if (!next) break;
      window.push_back(*std::move(next));
    }
    if (window.empty() || trials == kMaxReplayedTrials) return kMaxReplayedTrials;
    const double time_us = times_us.at(ToString(window.front()));
    if (time_us * share <= best_us) return trials;
    policy.Record(window.front(), time_us);
  }
}

}  // namespace hone::bench
