#include "kernels/families/neighbourhood.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"

namespace hone {
namespace {

// The sum of the numbers' ratios in octaves. All words are equally far apart.
double Distance(absl::string_view a, absl::string_view b) {
  const std::vector<int> left = Numbers(a);
  const std::vector<int> right = Numbers(b);
  if (left.empty() || left.size() != right.size()) return 1;
  double octaves = 0;
  for (size_t i = 0; i < left.size(); ++i) {
    octaves += std::abs(std::log2((std::abs(left[i]) + 1.0) / (std::abs(right[i]) + 1.0)));
  }
  return octaves;
}

// A knob's other values, the nearest first.
std::vector<std::string> OthersByDistance(const Knob& knob, const std::string& from) {
  std::vector<std::pair<double, std::string>> ranked;
  for (const std::string& value : knob.values) {
    if (value != from) ranked.emplace_back(Distance(value, from), value);
  }
  std::ranges::sort(ranked);
  std::vector<std::string> values;
  values.reserve(ranked.size());
  for (auto& entry : ranked) values.push_back(std::move(entry.second));
  return values;
}

// Names the way from one value to another: a word, or which number moves and whether up. Empty if
// several numbers move.
std::string Direction(absl::string_view from, const std::string& to) {
  const std::vector<int> before = Numbers(from);
  const std::vector<int> after = Numbers(to);
  if (before.empty() || before.size() != after.size()) return to;
  std::string direction;
  for (size_t i = 0; i < before.size(); ++i) {
    if (before[i] == after[i]) continue;
    if (!direction.empty()) return "";
    direction = absl::StrCat(i, after[i] > before[i] ? "+" : "-");
  }
  return direction;
}

}  // namespace

std::vector<Config> Neighbourhood::Steps(const Config& config) const {
  std::vector<Config> steps;
  for (const Knob& knob : knobs_) AddSteps(config, knob, steps);
  return steps;
}

void Neighbourhood::AddSteps(const Config& config, const Knob& knob,
                             std::vector<Config>& steps) const {
  const std::string* from = config.Find(knob.name);
  if (from == nullptr) return;
  std::set<std::string> closed_directions = {""};
  for (const std::string& value : OthersByDistance(knob, *from)) {
    std::string direction = Direction(*from, value);
    if (closed_directions.contains(direction)) continue;
    absl::StatusOr<Config> step = Moved(config, knob, value);
    if (!step.ok()) continue;
    closed_directions.insert(std::move(direction));
    steps.push_back(*std::move(step));
  }
}

absl::StatusOr<Config> Neighbourhood::Moved(Config config, const Knob& knob,
                                            const std::string& value) const {
  config.Set(knob.name, value);
  if (knob.follows) {
    absl::StatusOr<Config> alone = family_.Resolve(problem_, target_, config);
    if (alone.ok()) return alone;
  }
  for (const Knob& other : knobs_) {
    if (other.follows && other.name != knob.name) config.Erase(other.name);
  }
  return family_.Resolve(problem_, target_, config);
}

std::string Neighbourhood::Repair(const Config& config, absl::string_view rule) const {
  // The knob that the rule names first is the likeliest culprit.
  std::vector<Knob> suspects = knobs_;
  std::ranges::stable_sort(suspects, {}, [&](const Knob& knob) { return rule.find(knob.name); });
  for (const Knob& knob : suspects) {
    if (std::string repair = RepairBy(config, knob); !repair.empty()) return repair;
  }
  return "";
}

std::string Neighbourhood::RepairBy(const Config& config, const Knob& knob) const {
  const std::string* from = config.Find(knob.name);
  if (from == nullptr) return "";
  Config changed = config;
  for (const std::string& value : OthersByDistance(knob, *from)) {
    changed.Set(knob.name, value);
    if (family_.Resolve(problem_, target_, changed).ok()) {
      return absl::StrCat(knob.name, "=", value);
    }
  }
  return "";
}

}  // namespace hone
