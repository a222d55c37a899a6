#include "server/search/finalists.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "server/search/energy.h"
#include "server/search/options.h"
#include "server/search/race.h"
#include "server/search/verify.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr size_t kMaxFinalists = 4;
constexpr size_t kMaxMetered = 6;
constexpr double kRaceShareOfBudget = 0.2;
constexpr absl::Duration kHeatingTime = absl::Milliseconds(1500);

// A trial's few samples can misjudge a config by about this much.
double TrialNoise(const Target& target) { return target.is_gpu() ? 1.05 : 1.25; }

void AttachAlternative(const Race& race, std::span<const Candidate> candidates, v1::Choice& choice,
                       ChoiceFiles& files) {
  std::optional<size_t> best;
  const auto time_us = [&race](size_t i) { return MedianOf(race.samples_us[i]).value; };
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (!candidates[i].traits().is_vendor() && (!best || time_us(i) < time_us(*best))) best = i;
  }
  if (!best) return;
  v1::Alternative& alternative = *choice.mutable_alternative();
  *alternative.mutable_config() = ToProto(candidates[*best].config());
  alternative.set_time_us(time_us(*best));
  AttachFiles(race.contenders[*best], alternative, files);
}

// Each contender's samples at one edge times those at the other, so that both weigh alike.
std::vector<std::vector<double>> AtBothEdges(const Race& high, const Race& low) {
  std::vector<std::vector<double>> products = high.samples_us;
  for (size_t i = 0; i < products.size(); ++i) {
    products[i].resize(std::min(products[i].size(), low.samples_us[i].size()));
    std::ranges::transform(products[i], low.samples_us[i], products[i].begin(), std::multiplies());
  }
  return products;
}

v1::LowEdge LowEdgeOf(const Race& low, size_t winner) {
  v1::LowEdge edge;
  edge.set_time_us(MedianOf(low.samples_us[winner]).value);
  edge.set_baseline_time_us(MedianOf(low.samples_us[0]).value);
  edge.set_speedup(
      Split(SpeedupOf(low.samples_us[0], low.samples_us[winner]), edge.mutable_speedup_interval()));
  return edge;
}

absl::StatusOr<v1::Choice> StoreChoice(const JobRun& run, const Race& race,
                                       const std::optional<Race>& low,
                                       std::span<const Candidate> candidates, size_t winner,
                                       const std::optional<LeastEnergy>& least_energy) {
  v1::Choice choice;
  ChoiceFiles files;
  WriteEvidence(race, candidates, winner, choice);
  if (least_energy) {
    *choice.mutable_energy() = least_energy->energy;
    choice.set_provisional(race.provisional || least_energy->provisional);
  }
  if (low) {
    *choice.mutable_low_edge() = LowEdgeOf(*low, winner);
    choice.set_provisional(race.provisional || low->provisional);
  }
  AttachFiles(race.contenders[winner], choice, files);
  if (candidates[winner].traits().is_vendor()) AttachAlternative(race, candidates, choice, files);
  choice.set_caller(run.job().caller().name());
  choice.set_sustained(run.job().options().sustained());
  choice.set_samples(static_cast<int32_t>(race.samples_us[winner].size()));
  choice.set_trials(static_cast<int32_t>(run.trials().size()));
  choice.set_unix_ms(absl::ToUnixMillis(absl::Now()));
  for (const std::string& text : ScopeTexts(run.job().options())) choice.add_scope(text);
  return run.tools().store.Add(run.key(), std::move(choice), files);
}

}  // namespace

void Finalists::Add(const Estimate& estimate, double time_us) {
  const auto same = [&](const Timed& timed) { return timed.estimate.config == estimate.config; };
  if (std::ranges::any_of(by_time_, same)) return;
  by_time_.insert(std::ranges::upper_bound(by_time_, time_us, {}, &Timed::time_us),
                  {estimate, time_us});
}

void Finalists::SetBaseline(const Estimate& estimate, double time_us, bool may_stay) {
  baseline_ = {estimate, time_us};
  baseline_may_stay_ = may_stay;
}

double Finalists::BestUs() const { return empty() ? 0 : by_time_.front().time_us; }

double Finalists::BestOwnUs() const {
  for (const Timed& timed : by_time_) {
    if (!run_.IsVendors(timed.estimate.config.family)) return timed.time_us;
  }
  return 0;
}

absl::Duration Finalists::RaceTime() const {
  if (empty()) return absl::ZeroDuration();
  const std::vector<Timed> field = Field();
  const int64_t heated = run_.job().options().sustained() ? std::ssize(field) : 0;
  const int races = run_.key().is_range() ? 2 : 1;
  return races * (Rounds(field) * RoundTime(field) + heated * kHeatingTime);
}

absl::StatusOr<std::optional<v1::Choice>> Finalists::Confirm() {
  const std::vector<Timed> field = Field();
  std::vector<Candidate> candidates;
  candidates.reserve(field.size());
  for (const Timed& timed : field) candidates.push_back(run_.Start(timed.estimate));
  HONE_ASSIGN_OR_RETURN(const std::optional<Race> race, RunRace(run_, candidates, Rounds(field)));
  std::optional<Race> low;
  if (race && run_.key().is_range()) {
    HONE_ASSIGN_OR_RETURN(low, RunRaceAtLowEdge(run_, candidates, Rounds(field)));
  }
  if (!race || (run_.key().is_range() && !low)) {
    DropFailed();
    return std::nullopt;
  }
  std::optional<LeastEnergy> least_energy;
  if (run_.key().energy_slowdown()) {
    HONE_ASSIGN_OR_RETURN(least_energy,
                          FindLeastEnergy(run_, candidates, *race, baseline_may_stay_));
  }
  const size_t winner = least_energy ? least_energy->position
                                     : PickWinner(low ? AtBothEdges(*race, *low) : race->samples_us,
                                                  baseline_may_stay_);
  HONE_ASSIGN_OR_RETURN(const bool revoked, DropIfRevoked(candidates[winner].config()));
  if (revoked) return std::nullopt;
  return StoreChoice(run_, *race, low, candidates, winner, least_energy);
}

// That can have happened while the job ran, here or on another node.
absl::StatusOr<bool> Finalists::DropIfRevoked(const Config& config) {
  if (run_.job().options().force()) return false;
  HONE_ASSIGN_OR_RETURN(const bool revoked,
                        run_.tools().store.IsRevoked(run_.key(), ToProto(config)));
  if (!revoked) return false;
  std::erase_if(by_time_, [&](const Timed& timed) { return timed.estimate.config == config; });
  if (baseline_ && baseline_->estimate.config == config) baseline_may_stay_ = false;
  return true;
}

// For time, the fastest few within noise. For energy, a spread over all that are fast enough, since
// neighbours in time tend to be alike.
std::vector<Finalists::Timed> Finalists::Close() const {
  const std::optional<int> slowdown = run_.key().energy_slowdown();
  const double max_us =
      BestUs() * std::max(TrialNoise(run_.target()), 1 + slowdown.value_or(0) / 100.0);
  std::vector<Timed> close(by_time_.begin(),
                           std::ranges::upper_bound(by_time_, max_us, {}, &Timed::time_us));
  if (!slowdown || close.size() <= kMaxMetered) return close;
  std::vector<Timed> spread;
  for (size_t i = 0; i < kMaxMetered; ++i)
    spread.push_back(close[i * (close.size() - 1) / (kMaxMetered - 1)]);
  return spread;
}

// The baseline, then those close to the fastest, then hone's best if it is not among them.
// Where the vendor has no kernel, the config that the estimates would have picked stands in.
std::vector<Finalists::Timed> Finalists::Field() const {
  const auto estimate_us = [](const Timed& timed) { return timed.estimate.time_us; };
  std::vector<Timed> field = {baseline_ ? *baseline_ : std::ranges::min(by_time_, {}, estimate_us)};
  const std::vector<Timed> close = Close();
  const size_t most = run_.key().energy_slowdown() ? kMaxMetered : kMaxFinalists;
  bool has_own = !run_.IsVendors(field.front().estimate.config.family);
  for (const Timed& timed : by_time_) {
    if (timed.estimate.config == field.front().estimate.config) continue;
    const bool is_own = !run_.IsVendors(timed.estimate.config.family);
    const auto is_it = [&](const Timed& each) {
      return each.estimate.config == timed.estimate.config;
    };
    const bool is_close = field.size() <= most && std::ranges::any_of(close, is_it);
    if (is_close || (is_own && !has_own)) field.push_back(timed);
    has_own |= is_own;
  }
  return field;
}

absl::Duration Finalists::RoundTime(const std::vector<Timed>& field) const {
  absl::Duration time;
  for (const Timed& timed : field) time += run_.measurer().RaceSampleTime(timed.time_us);
  return time;
}

int Finalists::Rounds(const std::vector<Timed>& field) const {
  const double affordable =
      absl::FDivDuration(run_.Budget() * kRaceShareOfBudget, RoundTime(field));
  return static_cast<int>(std::clamp<double>(affordable, kMinRounds, kMaxRounds));
}

void Finalists::DropFailed() {
  const auto failed = [this](const Timed& timed) {
    const v1::Outcome outcome = run_.trials().at(ToString(timed.estimate.config)).outcome();
    return outcome != v1::OUTCOME_VERIFIED && outcome != v1::OUTCOME_REVOKED;
  };
  std::erase_if(by_time_, failed);
  if (baseline_ && failed(*baseline_)) {
    baseline_.reset();
    baseline_may_stay_ = true;
  }
}

}  // namespace hone
