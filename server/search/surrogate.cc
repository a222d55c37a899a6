#include "server/search/surrogate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hone {
namespace {

// Deviations of an error's three parts: what a whole problem shares, what like configs share, and
// what is one trial's alone.
constexpr double kOfProblem = 0.2;
constexpr double kOfConfig = 0.07;
constexpr double kOfTrial = 0.002;

// As Knob::sensitivity, for a problem's sizes.
constexpr double kSensitivityToSize = 0.035;

// Each costs every other point a step for each earlier one.
constexpr size_t kMaxObservations = 400;

constexpr double Square(double x) { return x * x; }

}  // namespace

const std::vector<Surrogate::Axis>& Surrogate::AxesOf(const std::string& family) {
  const auto [found, is_new] = axes_.try_emplace(family);
  if (!is_new) return found->second;
  for (const Knob& knob : find_knobs_(family)) {
    if (knob.values.empty()) continue;
    const auto is_word = [](const std::string& value) { return Numbers(value).empty(); };
    if (std::ranges::any_of(knob.values, is_word)) {
      found->second.push_back({knob.name, 0, knob.values, Square(knob.sensitivity)});
      continue;
    }
    for (size_t i = 0; i < Numbers(knob.values.front()).size(); ++i) {
      found->second.push_back({knob.name, i, {}, Square(knob.sensitivity)});
    }
  }
  return found->second;
}

Surrogate::Point Surrogate::Add(const Config& config) { return Add(config, {}); }

Surrogate::Point Surrogate::Add(const Config& config, const Shift& shift) {
  Entry entry = {.axes = &AxesOf(config.family),
                 .shift = shift,
                 .variance = Square(kOfProblem) + Square(kOfConfig) + Square(kOfTrial)};
  for (const Axis& axis : *entry.axes) {
    const std::string* const value = config.Find(axis.knob);
    const std::string word = value == nullptr ? "" : *value;
    if (axis.words.empty()) {
      const std::vector<int> numbers = Numbers(word);
      const int number = axis.number < numbers.size() ? numbers[axis.number] : 0;
      entry.place.push_back(number > 0 ? std::log2(static_cast<float>(number)) : -1);
    } else {
      entry.place.push_back(
          static_cast<float>(std::ranges::find(axis.words, word) - axis.words.begin()));
    }
  }
  for (const Observation& observation : observations_) Update(entry, observation);
  entries_.push_back(std::move(entry));
  return entries_.size() - 1;
}

void Surrogate::Observe(Point point, double error) {
  Entry& observed = entries_[point];
  if (observed.observed || observations_.size() == kMaxObservations) return;
  observed.observed = true;
  const double deviation = std::sqrt(std::max(observed.variance, Square(kOfTrial)));
  observations_.push_back({point, deviation, (error - observed.mean) / deviation});
  for (Entry& entry : entries_) {
    if (!entry.observed) Update(entry, observations_.back());
  }
  if (observed.shift == Shift{}) Rescale(observations_.back().surprise);
}

void Surrogate::ObserveElsewhere(const Config& config, const Shift& shift, double error) {
  Observe(Add(config, shift), error);
}

Surrogate::Belief Surrogate::At(Point point) const {
  const Entry& entry = entries_[point];
  // A lucky trial is no gain.
  const double variance = std::max(entry.variance - Square(kOfTrial), Square(kOfTrial / 10));
  return {entry.mean, scale_ * std::sqrt(variance)};
}

double Surrogate::Likeness(Point a, Point b) const { return Likeness(entries_[a], entries_[b]); }

double Surrogate::Likeness(const Entry& a, const Entry& b) {
  if (a.axes != b.axes) return 0;
  double variance = 0;
  for (size_t i = 0; i < a.place.size(); ++i) {
    const Axis& axis = (*a.axes)[i];
    const float gap = std::abs(a.place[i] - b.place[i]);
    variance += axis.variance * (axis.words.empty() ? gap : std::min(gap, 1.0F));
  }
  for (size_t i = 0; i < a.shift.size(); ++i) {
    variance += Square(kSensitivityToSize) * std::abs(a.shift[i] - b.shift[i]);
  }
  return std::exp(-variance / (2 * Square(kOfConfig)));
}

// The entry must have been updated for every earlier observation.
void Surrogate::Update(Entry& entry, const Observation& observation) const {
  const Entry& other = entries_[observation.point];
  const bool same_problem = entry.axes == other.axes && entry.shift == other.shift;
  const double covariance =
      Square(kOfConfig) * Likeness(entry, other) + (same_problem ? Square(kOfProblem) : 0);
  const double known =
      std::inner_product(entry.weights.begin(), entry.weights.end(), other.weights.begin(), 0.0);
  const double weight = entry.weights.emplace_back((covariance - known) / observation.deviation);
  entry.mean += weight * observation.surprise;
  entry.variance -= Square(weight);
}

// Some problems and families are estimated better than others. A median, since a few configs are
// always far slower than anything foretold.
void Surrogate::Rescale(double surprise) {
  constexpr double kMedianOfNormal = 0.6745;
  constexpr double kTrialsOfPrior = 6;
  surprises_.insert(std::ranges::upper_bound(surprises_, std::abs(surprise)), std::abs(surprise));
  const auto count = static_cast<double>(surprises_.size());
  const double seen = surprises_[surprises_.size() / 2] / kMedianOfNormal;
  scale_ = (count * seen + kTrialsOfPrior) / (count + kTrialsOfPrior);
}

}  // namespace hone
