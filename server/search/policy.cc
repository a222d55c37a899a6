#include "server/search/policy.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

namespace hone {
namespace {

constexpr int kConfigsRefined = 3;
constexpr size_t kMaxOpenSeeds = 1000;

// The shares of a kernel's time that must be expected as gain: from a trial, from a compile with
// its trial, and from leaving the device idle until a compile ends.
constexpr double kGainOfTrial = 0.0001;
constexpr double kGainOfCompile = 0.0003;
constexpr double kGainOfWait = 0.002;

constexpr double kStopgapEstimate = 1.1;  // Over the best seed's.

// A family that fails this often without one success is taken to be broken for the problem.
constexpr int kMaxFailuresOfFamily = 24;

// The mean of max(0, x) for a normal x.
double MeanOfPositivePart(double mean, double deviation) {
  const double z = mean / deviation;
  const double density = std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return std::max(0.0, mean * std::erfc(-z / std::numbers::sqrt2) / 2 + deviation * density);
}

double LogOf(double time_us) { return std::log(std::max(time_us, 1e-3)); }

}  // namespace

double PatienceOfBudget(double times_default) {
  // Expected gains fall steeply with the number of trials.
  return std::pow(std::max(times_default, 1.0), 6);
}

SearchPolicy::SearchPolicy(Space space, double patience)
    : space_(std::move(space)), patience_(patience), errors_(space_.find_knobs) {}

void SearchPolicy::Learn(const Estimate& tried, const Surrogate::Shift& shift, double time_us) {
  errors_.ObserveElsewhere(tried.config, shift, LogOf(time_us) - LogOf(tried.time_us));
}

std::optional<Estimate> SearchPolicy::Next() {
  const std::optional<size_t> picked = Pick();
  if (!picked) return std::nullopt;
  open_.erase(*picked);
  out_.insert(*picked);
  return options_[*picked].estimate;
}

void SearchPolicy::Record(const Estimate& tried, std::optional<double> time_us) {
  const size_t index = Admit(tried);
  open_.erase(index);
  out_.erase(index);
  Tally& tally = tallies_[tried.config.family];
  ++(time_us ? tally.verified : tally.failed);
  if (!time_us) return;
  by_time_.emplace(*time_us, index);
  errors_.Observe(options_[index].point, LogOf(*time_us) - LogOf(tried.time_us));
}

bool SearchPolicy::IsWorthTrying(const Config& config) const {
  const Option& option = options_[by_text_.at(ToString(config))];
  return option.is_hint || by_time_.empty() ||
         Gain(option, LogTimeToBeat()) >= kGainOfTrial / patience_;
}

void SearchPolicy::Withdraw(const Config& config) {
  const size_t index = by_text_.at(ToString(config));
  options_[index].is_compiled.reset();
  out_.erase(index);
  open_.insert(index);
}

// Gains do not add up, since only the best counts.
bool SearchPolicy::IsWorthWaiting() const {
  const double to_beat = LogTimeToBeat();
  double squares = 0;
  for (const size_t index : out_) {
    if (options_[index].is_hint) return true;
    squares += std::pow(Gain(options_[index], to_beat), 2);
  }
  return by_time_.empty() || std::sqrt(squares) >= kGainOfWait / patience_;
}

bool SearchPolicy::IsStopgap(const Estimate& tried) const {
  const Option& option = options_[by_text_.at(ToString(tried.config))];
  return (option.is_hint || option.is_compiled.value_or(true)) && !space_.seeds.empty() &&
         tried.time_us > kStopgapEstimate * space_.seeds.front().time_us;
}

size_t SearchPolicy::Admit(const Estimate& estimate) {
  const auto [found, is_new] = by_text_.try_emplace(ToString(estimate.config), options_.size());
  if (is_new) {
    open_.insert(options_.size());
    options_.push_back(
        {estimate, errors_.Add(estimate.config), space_.roughness(estimate.config.family)});
  }
  return found->second;
}

void SearchPolicy::Widen() {
  while (admitted_seeds_ < space_.seeds.size() && open_.size() < kMaxOpenSeeds) {
    Admit(space_.seeds[admitted_seeds_++]);
  }
  int rank = 0;
  for (const auto& [time_us, index] : by_time_) {
    if (++rank > kConfigsRefined) break;
    if (std::exchange(options_[index].has_neighbours, true)) continue;
    for (const Estimate& neighbour : space_.find_neighbours(options_[index].estimate.config)) {
      Admit(neighbour);
    }
  }
}

std::optional<size_t> SearchPolicy::Pick() {
  while (admitted_hints_ < space_.hints.size()) {
    const size_t index = Admit(space_.hints[admitted_hints_++]);
    options_[index].is_hint = true;
    if (open_.contains(index)) return index;
  }
  Widen();
  const double to_beat = LogTimeToBeat();
  std::vector<std::pair<double, size_t>> by_gain;
  for (const size_t index : open_) {
    if (!std::isinf(patience_) && IsBroken(options_[index].estimate.config.family)) continue;
    by_gain.emplace_back(Gain(options_[index], to_beat), index);
  }
  std::ranges::stable_sort(by_gain, std::greater(), &std::pair<double, size_t>::first);

  std::optional<size_t> best;
  double best_worth = 0;
  for (const auto& [gain, index] : by_gain) {
    if (gain < kGainOfTrial / patience_ || (best && gain / kGainOfTrial <= best_worth)) break;
    Option& option = options_[index];
    if (!option.is_compiled) option.is_compiled = space_.is_compiled(option.estimate.config);
    const double cost = *option.is_compiled ? kGainOfTrial : kGainOfCompile;
    const double worth = gain / cost * Novelty(option);
    if (gain < cost / patience_ || (best && worth <= best_worth)) continue;
    best = index;
    best_worth = worth;
  }
  // Some config must pass, however poor.
  if (!best && by_time_.empty() && out_.empty() && !by_gain.empty()) return by_gain[0].second;
  return best;
}

// Before any trial, the best that is foretold. Never the vendor's time: where the estimates are
// pessimistic, as on a card with faster memory, no config would seem worth a trial.
double SearchPolicy::LogTimeToBeat() const {
  if (!by_time_.empty()) return LogOf(by_time_.begin()->first);
  double least = std::numeric_limits<double>::infinity();
  for (size_t index = 0; index < options_.size(); ++index) {
    const Option& option = options_[index];
    const bool tried = !open_.contains(index) && !out_.contains(index);
    if (tried || IsBroken(option.estimate.config.family)) continue;
    least = std::min(least, LogOf(option.estimate.time_us) + errors_.At(option.point).mean);
  }
  return std::isinf(least) ? 0 : least;
}

double SearchPolicy::Gain(const Option& option, double log_time_to_beat) const {
  // Before any trial, most of the doubt is common to all configs, and changes no rank.
  constexpr double kFirstDeviation = 0.04;
  const Surrogate::Belief error = errors_.At(option.point);
  return MeanOfPositivePart(
      log_time_to_beat - LogOf(option.estimate.time_us) - error.mean,
      by_time_.empty() ? kFirstDeviation : option.roughness * error.deviation);
}

// The share of its doubt that the configs that are out will leave.
double SearchPolicy::Novelty(const Option& option) const {
  double likeness = 0;
  for (const size_t index : out_) {
    likeness = std::max(likeness, errors_.Likeness(option.point, options_[index].point));
  }
  return std::sqrt(1 - likeness * likeness);
}

bool SearchPolicy::IsBroken(const std::string& family) const {
  const auto tally = tallies_.find(family);
  return tally != tallies_.end() && tally->second.verified == 0 &&
         tally->second.failed >= kMaxFailuresOfFamily;
}

}  // namespace hone
