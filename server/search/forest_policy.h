#pragma once

#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/families/knob.h"
#include "server/search/forest.h"

namespace hone {

// Decides what to try next where there is no estimate. After a few seeds, it takes the config that
// a forest of the trials so far finds most promising, among the seeds and the neighbours of the
// fastest few. It cannot tell when little is left to gain, so only a budget or the last config ends
// it. As with SearchPolicy, any number of configs may be out at once.
class ForestPolicy {
 public:
  struct Space {
    std::vector<Knob> knobs;
    std::vector<Config> seeds;  // In random order.
    std::function<std::vector<Config>(const Config&)> find_neighbours;
  };

  ForestPolicy(Space space, uint32_t seed);

  // Never a config that it has given or been told of. Nothing if it knows no other, which a later
  // Record() may change.
  std::optional<Config> Next();

  // A config's time, or nothing if it failed. It need not have come from Next(), but it must be
  // spelled as the seeds are.
  void Record(const Config& config, std::optional<double> time_us);

  // Counts a config as given, unless it has been already or has been told of.
  bool Take(const Config& config) { return std::exchange(options_[Admit(config)].is_open, false); }

  // A config that is out will not be tried now. It may come again.
  void Withdraw(const Config& config) { options_[Admit(config)].is_open = true; }

 private:
  struct Option {
    Config config;
    Forest::Features features;
    std::optional<Forest::Belief> belief;  // Of the present forest.
    bool is_open = true;
    bool has_neighbours = false;
  };

  size_t Admit(const Config& config);
  void Widen();
  void Refit();
  std::optional<size_t> Pick();

  std::function<std::vector<Config>(const Config&)> find_neighbours_;
  std::mt19937 random_;
  // For each knob that has a choice, the feature of each of its values.
  std::map<std::string, absl::flat_hash_map<std::string, float>> features_;
  std::vector<Option> options_;
  absl::flat_hash_map<std::string, size_t> by_text_;
  std::multimap<double, size_t, std::greater<>> by_speed_;  // A failure's is zero.
  std::optional<Forest> forest_;
  size_t trials_of_forest_ = 0;
};

}  // namespace hone
