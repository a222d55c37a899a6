#include "server/subjects/warm_start.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "server/search/candidate.h"

namespace hone {
namespace {

constexpr size_t kNeighbours = 3;
constexpr size_t kOutdatedHints = 4;
constexpr size_t kTrialsOfNeighbour = 24;
constexpr double kMaxEstimateOfHint = 2;  // Over the best estimate.
constexpr double kShiftOfEpilogue = 0.1;

double Patience(const ProductSubject& subject, const v1::Job& job) {
  const bool thorough = job.options().exhaustive() || !job.options().spaces().empty();
  return thorough ? std::numeric_limits<double>::infinity()
                  : PatienceOfBudget(job.budget_s() / subject.default_budget_s());
}

Surrogate::Shift ShiftOf(const Problem& other, const Problem& problem) {
  const auto doublings = [](int64_t a, int64_t b) {
    return std::log2(static_cast<double>(a + 1) / static_cast<double>(b + 1));
  };
  return {doublings(other.m(), problem.m()), doublings(other.n(), problem.n()),
          doublings(other.k(), problem.k()), doublings(other.batch, problem.batch),
          other.epilogue->text == problem.epilogue->text ? 0 : kShiftOfEpilogue};
}

void LearnFrom(const SearchTools& tools, const Problem& other, const Problem& problem,
               SearchPolicy& policy) {
  const Surrogate::Shift shift = ShiftOf(other, problem);
  if (shift == Surrogate::Shift{}) return;
  auto stored = tools.store.Trials(other).value_or(std::vector<StoredTrial>());
  std::erase_if(stored, [&](const StoredTrial& each) {
    const std::string& family = each.trial.config().family();
    return each.trial.outcome() != v1::OUTCOME_VERIFIED || TraitsOf(family).is_vendor() ||
           !SameEnvironment(each.trial.environment(), tools.store.EnvironmentOf(family));
  });
  std::ranges::stable_sort(stored, {},
                           [](const StoredTrial& each) { return each.trial.time_us(); });
  const Target target = TargetOf(tools.device);
  // Spread over the ranks, so that it learns what is slow too.
  for (size_t i = 0; i < stored.size(); i += 1 + stored.size() / kTrialsOfNeighbour) {
    absl::StatusOr<Config> config = ParseConfig(stored[i].trial.config().text());
    if (config.ok()) config = Complete(other, target, *config);
    if (!config.ok()) continue;
    const double estimate_us = (*FindFamily(config->family))->EstimateUs(other, target, *config);
    policy.Learn({*config, estimate_us}, shift, stored[i].trial.time_us());
  }
}

std::vector<Estimate> Hints(const Scope& scope, const std::vector<v1::Trial>& outdated,
                            const std::vector<v1::Choice>& nearest) {
  std::vector<Estimate> hints;
  const auto add = [&](const v1::Config& config, double max_us) {
    if (TraitsOf(config.family()).is_vendor()) return;
    std::optional<Estimate> hint = scope.Adopt(config.text());
    if (hint && hint->time_us <= max_us &&
        std::ranges::count(hints, hint->config, &Estimate::config) == 0) {
      hints.push_back(*std::move(hint));
    }
  };
  for (size_t i = 0; i < outdated.size() && hints.size() < kOutdatedHints; ++i) {
    add(outdated[i].config(), HUGE_VAL);
  }
  const double best_us = scope.seeds().empty() ? HUGE_VAL : scope.seeds().front().time_us;
  for (const v1::Choice& choice : nearest) {
    add(choice.has_alternative() ? choice.alternative().config() : choice.config(),
        kMaxEstimateOfHint * best_us);
  }
  return hints;
}

}  // namespace

SearchPolicy::Space SpaceOf(const Problem& problem, const Target& target) {
  return {.find_knobs =
              [&problem, target](const std::string& family) {
                return (*FindFamily(family))->Knobs(problem, target);
              },
          .roughness =
              [&problem](const std::string& family) {
                return (*FindFamily(family))->Roughness(problem);
              }};
}

SearchPolicy WarmStart(const SearchTools& tools, const ProductSubject& subject, const Scope& scope,
                       const v1::Job& job, const std::vector<v1::Trial>& outdated) {
  const Problem& problem = subject.problem();
  const std::vector<v1::Choice> nearest = tools.store.Nearest(problem, kNeighbours);
  auto space = SpaceOf(problem, TargetOf(tools.device));
  space.hints = Hints(scope, outdated, nearest);
  space.seeds = scope.seeds();
  space.find_neighbours = [&scope](const Config& config) { return scope.NeighboursOf(config); };
  space.is_compiled = [&](const Config& config) { return IsCompiled(tools, subject, config); };
  SearchPolicy policy(std::move(space), Patience(subject, job));
  for (const v1::Choice& choice : nearest) {
    const absl::StatusOr<Problem> other = ProblemFromProto(choice.problem());
    if (other.ok()) LearnFrom(tools, *other, problem, policy);
  }
  return policy;
}

}  // namespace hone
