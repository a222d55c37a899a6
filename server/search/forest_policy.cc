#include "server/search/forest_policy.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/numbers.h"

namespace hone {
namespace {

constexpr size_t kFirstTrials = 6;
constexpr int kConfigsRefined = 5;

// In deviations. The trees differ by less than they err, since all see the same trials.
constexpr double kMeanOptimism = 3;

// Numbers go by their logarithms if they can, and else by their order, as words do.
absl::flat_hash_map<std::string, float> FeaturesOf(const Knob& knob) {
  std::vector<std::pair<double, std::string>> numbered;
  for (const std::string& value : knob.values) {
    double number = 0;
    if (!absl::SimpleAtod(value, &number) || !std::isfinite(number)) number = 0;
    numbered.emplace_back(number, value);
  }
  std::ranges::stable_sort(numbered, {}, &std::pair<double, std::string>::first);
  absl::flat_hash_map<std::string, float> features;
  for (const auto& [number, value] : numbered) {
    const auto rank = static_cast<double>(features.size());
    features[value] = static_cast<float>(numbered[0].first > 0 ? std::log2(number) : rank);
  }
  return features;
}

}  // namespace

ForestPolicy::ForestPolicy(Space space, uint32_t seed)
    : find_neighbours_(std::move(space.find_neighbours)), random_(seed) {
  for (const Knob& knob : space.knobs) {
    if (knob.values.size() > 1) features_[knob.name] = FeaturesOf(knob);
  }
  for (const Config& config : space.seeds) Admit(config);
}

std::optional<Config> ForestPolicy::Next() {
  Widen();
  Refit();
  const std::optional<size_t> picked = Pick();
  if (!picked) return std::nullopt;
  options_[*picked].is_open = false;
  return options_[*picked].config;
}

void ForestPolicy::Record(const Config& config, std::optional<double> time_us) {
  const size_t index = Admit(config);
  options_[index].is_open = false;
  by_speed_.emplace(time_us ? 1 / std::max(*time_us, 1e-3) : 0, index);
}

size_t ForestPolicy::Admit(const Config& config) {
  const auto [found, is_new] = by_text_.try_emplace(ToString(config), options_.size());
  if (!is_new) return found->second;
  Option& option = options_.emplace_back(Option{.config = config});
  for (auto& [knob, by_value] : features_) {
    const std::string* value = config.Find(knob);
    option.features.push_back(value == nullptr ? 0 : by_value[*value]);
  }
  return found->second;
}

void ForestPolicy::Widen() {
  int rank = 0;
  for (const auto& [speed, index] : by_speed_) {
    if (++rank > kConfigsRefined || speed == 0) break;
    if (std::exchange(options_[index].has_neighbours, true)) continue;
    for (const Config& neighbour : find_neighbours_(options_[index].config)) Admit(neighbour);
  }
}

// Later trials each change less, and a forest of more takes longer to grow.
void ForestPolicy::Refit() {
  const size_t trials = by_speed_.size();
  if (trials < kFirstTrials || trials <= trials_of_forest_ + trials_of_forest_ / 64) return;
  const double best = by_speed_.begin()->first;
  if (best == 0) return;
  // Speeds, unlike times, spend no splits on telling slow configs from very slow ones.
  std::vector<Forest::Sample> samples;
  for (const auto& [speed, index] : by_speed_) {
    samples.push_back({options_[index].features, static_cast<float>(speed / best)});
  }
  forest_.emplace(samples, random_);
  trials_of_forest_ = trials;
  for (Option& option : options_) option.belief.reset();
}

// The optimism varies, so that the configs that are out together are not all alike.
std::optional<size_t> ForestPolicy::Pick() {
  const double optimism = kMeanOptimism * std::exponential_distribution<>()(random_);
  std::optional<size_t> best;
  double best_score = 0;
  for (size_t index = 0; index < options_.size(); ++index) {
    Option& option = options_[index];
    if (!option.is_open) continue;
    if (!forest_) return index;
    if (!option.belief) option.belief = forest_->At(option.features);
    const double score = option.belief->mean + optimism * option.belief->deviation;
    if (best && score <= best_score) continue;
    best = index;
    best_score = score;
  }
  return best;
}

}  // namespace hone
