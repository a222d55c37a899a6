#include "server/search/forest.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

constexpr size_t kTrees = 32;
constexpr int kSplitsTried = 12;
constexpr double kShareOfPairs = 0.5;

}  // namespace

Forest::Forest(std::span<const Sample> samples, std::mt19937& random) : nodes_(kTrees) {
  std::vector<const Sample*> all;
  for (const Sample& sample : samples) all.push_back(&sample);
  for (size_t root = 0; root < kTrees; ++root) Grow(root, all, random);
}

void Forest::Grow(size_t node, std::span<const Sample*> samples, std::mt19937& random) {
  const auto count = static_cast<double>(samples.size());
  double sum = 0;
  for (const Sample* sample : samples) sum += sample->value;
  nodes_[node].threshold = static_cast<float>(sum / count);

  // One on which all agree would waste a try.
  std::vector<uint16_t> varying;
  const Features& first = samples[0]->features;
  for (size_t i = 0; i < first.size(); ++i) {
    const auto differs = [&](const Sample* sample) { return sample->features[i] != first[i]; };
    if (std::ranges::any_of(samples, differs)) varying.push_back(i);
  }
  if (varying.empty()) return;

  std::uniform_real_distribution<float> share;
  Node best;
  double best_gain = 0;
  for (int tried = 0; tried < kSplitsTried; ++tried) {
    Node split = {varying[random() % varying.size()], varying[random() % varying.size()]};
    if (share(random) < kShareOfPairs) split.weight = random() % 2 == 0 ? 1 : -1;
    const auto project = [&split](const Sample* sample) { return split.Project(sample->features); };
    const auto [low, high] = std::ranges::minmax(samples, {}, project);
    split.threshold = std::lerp(project(low), project(high), share(random));
    double count_below = 0;
    double excess_below = 0;
    for (const Sample* sample : samples) {
      if (project(sample) > split.threshold) continue;
      ++count_below;
      excess_below += sample->value - sum / count;
    }
    if (count_below == 0 || count_below == count) continue;
    // In proportion to the variance that it explains.
    const double gain = excess_below * excess_below / (count_below * (count - count_below));
    if (gain > best_gain) {
      best = split;
      best_gain = gain;
    }
  }
  if (best_gain == 0) return;

  const auto is_below = [&best](const Sample* sample) {
    return best.Project(sample->features) <= best.threshold;
  };
  const size_t above = std::ranges::partition(samples, is_below).size();
  best.below = nodes_.size();
  nodes_[node] = best;
  nodes_.resize(nodes_.size() + 2);
  Grow(best.below, samples.first(samples.size() - above), random);
  Grow(best.below + 1, samples.last(above), random);
}

Forest::Belief Forest::At(const Features& features) const {
  double sum = 0;
  double squares = 0;
  for (size_t root = 0; root < kTrees; ++root) {
    const Node* node = &nodes_[root];
    while (node->below != 0) {
      node = &nodes_[node->below + (node->Project(features) > node->threshold ? 1 : 0)];
    }
    sum += node->threshold;
    squares += node->threshold * node->threshold;
  }
  const double mean = sum / kTrees;
  return {mean, std::sqrt(std::max(squares / kTrees - mean * mean, 0.0))};
}

}  // namespace hone
