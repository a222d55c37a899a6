#include "server/search/bench.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "hone/v1/service.pb.h"
#include "server/search/race.h"
#include "support/status.h"

namespace hone {
namespace {

// Configs in one race. More would hold results back, and put paired samples far apart.
constexpr size_t kHeatSize = 16;
// Each takes over a second, and other calls get their turn only between heats.
constexpr size_t kSustainedHeatSize = 2;

absl::StatusOr<Config> DefaultConfig(const JobRun& run) {
  const v1::Choice choice = run.tools().store.Lookup(run.key());
  absl::StatusOr<Config> config = ParseConfig(choice.config().text());
  if (config.ok()) config = run.subject()->Complete(run.target(), *config);
  return config.ok() ? config : run.subject()->FirstGuess(run.target());
}

class Benchmark {
 public:
  Benchmark(JobRun& run, absl::FunctionRef<void(const v1::BenchResult&)> publish)
      : run_(run), publish_(publish) {}

  absl::Status Run(std::span<const Config> configs) {
    std::vector<Candidate> heat = StartHeat(configs);
    HONE_ASSIGN_OR_RETURN(baseline_, run_.FindBaseline());
    if (baseline_) run_.SetBaselineTime(run_.trials().at(baseline_->text).time_us());
    while (!heat.empty()) {
      if (run_.TimeLeft() <= absl::ZeroDuration()) {
        return ResourceExhausted("the bench has taken honed's --max-budget; name fewer configs");
      }
      configs = configs.subspan(heat.size());
      // On a GPU, the next heat compiles while this one is timed.
      std::vector<Candidate> next;
      if (run_.target().is_gpu()) next = StartHeat(configs);
      HONE_RETURN_IF_ERROR(RunHeat(std::move(heat)));
      if (configs.empty()) break;
      run_.OfferTurn();
      heat = next.empty() ? StartHeat(configs) : std::move(next);
    }
    return absl::OkStatus();
  }

 private:
  std::vector<Candidate> StartHeat(std::span<const Config> configs) const {
    std::vector<Candidate> heat;
    const size_t size = run_.job().options().sustained() ? kSustainedHeatSize : kHeatSize;
    for (const Config& config : configs.first(std::min(configs.size(), size))) {
      heat.push_back(run_.Start({.config = config}));
    }
    return heat;
  }

  absl::Status RunHeat(std::vector<Candidate> heat) {
    run_.SetState(v1::JOB_STATE_SEARCHING);
    for (const Candidate& candidate : heat) HONE_RETURN_IF_ERROR(run_.Try(candidate, 0).status());
    while (true) {
      std::erase_if(heat, [this](const Candidate& each) { return PublishIfFailed(each); });
      if (heat.empty()) return absl::OkStatus();
      // Where the vendor has no working kernel, the first config that works stands in.
      if (!baseline_ || !IsVerified(*baseline_)) baseline_ = heat.front();
      std::vector<Candidate> field = {*baseline_};
      field.insert(field.end(), heat.begin(), heat.end());
      HONE_ASSIGN_OR_RETURN(const std::optional<Race> race, RunRace(run_, field, kMaxRounds));
      if (!race) continue;
      for (size_t i = 1; i < field.size(); ++i) {
        v1::BenchResult result = ResultOfTrial(field[i]);
        WriteEvidence(*race, field, i, result);
        publish_(result);
      }
      return absl::OkStatus();
    }
  }

  bool IsVerified(const Candidate& candidate) const {
    return run_.trials().at(candidate.text).outcome() == v1::OUTCOME_VERIFIED;
  }

  bool PublishIfFailed(const Candidate& candidate) {
    if (IsVerified(candidate)) return false;
    publish_(ResultOfTrial(candidate));
    return true;
  }

  v1::BenchResult ResultOfTrial(const Candidate& candidate) const {
    const v1::Trial& trial = run_.trials().at(candidate.text);
    v1::BenchResult result;
    *result.mutable_problem() = ToProto(run_.key());
    *result.mutable_config() = trial.config();
    result.set_outcome(trial.outcome());
    result.set_reason(trial.reason());
    return result;
  }

  JobRun& run_;
  const absl::FunctionRef<void(const v1::BenchResult&)> publish_;
  std::optional<Candidate> baseline_;
};

}  // namespace

absl::StatusOr<std::vector<Config>> NamedConfigs(const Subject& subject, const Target& target,
                                                 std::span<const std::string> configs,
                                                 const v1::SearchOptions& options) {
  std::vector<Config> named;
  for (const std::string& text : configs) {
    HONE_ASSIGN_OR_RETURN(const Config config, ParseConfig(text));
    HONE_ASSIGN_OR_RETURN(named.emplace_back(), subject.Complete(target, config));
  }
  if (!options.spaces().empty()) {
    HONE_ASSIGN_OR_RETURN(const std::vector<Config> listed, subject.ConfigsIn(target, options));
    if (listed.empty()) {
      return InvalidArgument("spaces: they hold no config; give their knobs some values");
    }
    named.insert(named.end(), listed.begin(), listed.end());
  }
  absl::flat_hash_set<std::string> seen;
  std::erase_if(named, [&seen](const Config& each) { return !seen.insert(ToString(each)).second; });
  return named;
}

absl::Status Bench(JobRun& run, std::span<const std::string> configs,
                   const std::set<std::string>& published,
                   absl::FunctionRef<void(const v1::BenchResult&)> publish) {
  HONE_RETURN_IF_ERROR(run.Begin());
  HONE_ASSIGN_OR_RETURN(std::vector<Config> named,
                        NamedConfigs(*run.subject(), run.target(), configs, run.job().options()));
  if (named.empty()) {
    HONE_ASSIGN_OR_RETURN(named.emplace_back(), DefaultConfig(run));
  }
  std::erase_if(named, [&](const Config& each) { return published.contains(ToString(each)); });
  return Benchmark(run, publish).Run(named);
}

}  // namespace hone
