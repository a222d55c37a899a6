#include "server/search/tune.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/runtime/plan/call.h"
#include "server/search/finalists.h"
#include "server/search/warm_start.h"
#include "support/status.h"

namespace hone {
namespace {

size_t MaxTrials(const v1::SearchOptions& options) {
  return options.max_trials() > 0 ? options.max_trials() : std::numeric_limits<int32_t>::max();
}

// Feeds the policy's configs through the compilers to the measure worker.
class Search {
 public:
  Search(JobRun& run, const Scope& scope, SearchPolicy policy)
      : run_(run), scope_(scope), policy_(std::move(policy)), finalists_(run) {}

  absl::StatusOr<v1::Choice> Run() {
    HONE_RETURN_IF_ERROR(AdoptStoredTrials());
    Refill();  // These compile while the device is being prepared.
    HONE_RETURN_IF_ERROR(TryVendors());
    while (true) {
      HONE_RETURN_IF_ERROR(Explore());
      for (const Candidate& left : std::exchange(window_, {})) policy_.Withdraw(left.config());
      if (finalists_.empty()) return NothingPassed();
      HONE_ASSIGN_OR_RETURN(std::optional<v1::Choice> choice, finalists_.Confirm());
      if (choice) {
        run_.Report();
        return *std::move(choice);
      }
      run_.SetState(v1::JOB_STATE_SEARCHING);
    }
  }

 private:
  absl::Status AdoptStoredTrials() {
    std::vector<std::string> texts;
    for (const auto& [text, trial] : run_.trials()) texts.push_back(text);
    std::ranges::sort(texts);
    for (const std::string& text : texts) {
      const std::optional<Estimate> estimate = scope_.Adopt(text);
      if (!estimate || TraitsOf(estimate->config.family).is_vendor() ||
          ToString(estimate->config) != text)
        continue;
      HONE_RETURN_IF_ERROR(Try({.estimate = *estimate, .text = text, .problem = run_.problem()}));
    }
    return absl::OkStatus();
  }

  // The first that is verified is the baseline. The rest compete, but leave half of the trials and
  // of the time to hone's own.
  absl::Status TryVendors() {
    HONE_ASSIGN_OR_RETURN(const std::vector<Candidate> vendors, run_.Prepare());
    bool has_baseline = false;
    for (const Candidate& vendor : vendors) {
      const bool competes = vendor.servable() && scope_.Contains(vendor.config());
      const size_t share = scope_.seeds().empty() ? 1 : 2;
      const bool affordable = run_.trials().contains(vendor.text) ||
                              (share * TrialsMade() < MaxTrials(run_.job().options()) &&
                               run_.TimeLeft() > absl::ZeroDuration());
      if (has_baseline && !(competes && affordable)) continue;
      HONE_ASSIGN_OR_RETURN(const v1::Trial trial, run_.Try(vendor, finalists_.BestUs()));
      NoteFailure(trial);
      const bool revoked = trial.outcome() == v1::OUTCOME_REVOKED;
      if (trial.outcome() != v1::OUTCOME_VERIFIED && !revoked) continue;
      if (!std::exchange(has_baseline, true)) {
        finalists_.SetBaseline(vendor.estimate, trial.time_us(), /*may_stay=*/competes && !revoked);
        run_.SetBaselineTime(trial.time_us());
      }
      if (!competes || revoked) continue;
      finalists_.Add(vendor.estimate, trial.time_us());
    }
    return absl::OkStatus();
  }

  absl::Status Explore() {
    while (!CanStop() || (TrialsLeft() > 0 && TimeLeft() > absl::ZeroDuration())) {
      Refill();
      if (window_.empty()) break;
      const bool must_wait = std::ranges::none_of(window_, &Candidate::ready);
      if (must_wait && run_.target().is_gpu() && !policy_.IsWorthWaiting()) break;
      HONE_ASSIGN_OR_RETURN(
          const std::optional<size_t> ready,
          run_.AwaitAny(window_, CanStop() ? TimeLeft() : absl::InfiniteDuration()));
      if (!ready) break;
      const Candidate candidate = std::move(window_[*ready]);
      window_.erase(window_.begin() + static_cast<std::ptrdiff_t>(*ready));
      if (!policy_.IsWorthTrying(candidate.config())) {
        policy_.Withdraw(candidate.config());
        continue;
      }
      HONE_RETURN_IF_ERROR(Try(candidate));
      run_.OfferTurn();
    }
    return absl::OkStatus();
  }

  // For a GPU, a second config waits behind each compiler, so that none is ever idle. A CPU cannot
  // be timed while anything compiles, so it takes turns: a batch of builds, then their trials.
  void Refill() {
    const bool is_gpu = run_.target().is_gpu();
    if (!is_gpu && !window_.empty()) return;
    size_t width = static_cast<size_t>(run_.tools().compiler.workers()) * (is_gpu ? 2 : 1);
    width = TimeLeft() > absl::ZeroDuration() ? std::min(width, TrialsLeft()) : 0;
    if (!CanStop()) width = std::max<size_t>(width, 1);
    while (window_.size() < width) {
      std::optional<Estimate> next = policy_.Next();
      if (!next) return;
      window_.push_back(run_.Start(*std::move(next)));
    }
  }

  absl::Status Try(const Candidate& candidate) {
    const absl::StatusOr<v1::Trial> trial = run_.Try(candidate, finalists_.BestOwnUs());
    // Passed over, with no verdict: one config's scratch memory must not hold the job up.
    if (MeansLater(trial.status()) && absl::IsResourceExhausted(trial.status()) &&
        NeedsScratch(candidate) && CanStop()) {
      policy_.Record(candidate.estimate, std::nullopt);
      return absl::OkStatus();
    }
    HONE_RETURN_IF_ERROR(trial.status());
    NoteFailure(*trial);
    const bool verified = trial->outcome() == v1::OUTCOME_VERIFIED;
    policy_.Record(candidate.estimate, verified ? std::optional(trial->time_us()) : std::nullopt);
    if (verified) finalists_.Add(candidate.estimate, trial->time_us());
    return absl::OkStatus();
  }

  bool NeedsScratch(const Candidate& candidate) const {
    const absl::StatusOr<worker::Contender> contender = ContenderOf(run_.target(), candidate);
    return contender.ok() &&
           Evaluate(contender->plan().scratch_bytes(), CallOf(run_.problem())) > 0;
  }

  // A vendor's kernel is not enough, since its choice carries one of hone's as the alternative.
  bool CanStop() const { return finalists_.BestOwnUs() > 0; }

  size_t TrialsMade() const { return run_.job().trials(); }

  size_t TrialsLeft() const {
    const size_t most = MaxTrials(run_.job().options());
    return most - std::min(most, TrialsMade());
  }

  // Before the race must begin.
  absl::Duration TimeLeft() const {
    return run_.TimeLeft() - std::min(finalists_.RaceTime(), run_.Budget() / 2);
  }

  void NoteFailure(const v1::Trial& trial) {
    if (trial.outcome() == v1::OUTCOME_VERIFIED || !first_failure_.empty()) return;
    const std::string& reason = trial.reason();
    first_failure_ =
        absl::StrCat(" (", trial.config().text(), ": ", reason.substr(0, reason.find('\n')), ")");
  }

  absl::Status NothingPassed() const {
    return absl::FailedPreconditionError(
        absl::StrCat("no config in the search passed its trial", first_failure_,
                     "; `hone trials` has the reasons, and --force tries again"));
  }

  JobRun& run_;
  const Scope& scope_;
  SearchPolicy policy_;
  Finalists finalists_;
  std::vector<Candidate> window_;  // Handed out by the policy, and not yet tried.
  std::string first_failure_;
};

}  // namespace

absl::StatusOr<v1::Choice> Tune(JobRun& run) {
  const SearchTools& tools = run.tools();
  const v1::SearchOptions& options = run.job().options();
  HONE_ASSIGN_OR_RETURN(std::optional<v1::Choice> settled,
                        tools.store.Settled(run.problem(), run.job()));
  if (settled) return *std::move(settled);

  HONE_RETURN_IF_ERROR(run.Begin());
  HONE_ASSIGN_OR_RETURN(const Scope scope, Scope::Of(run.problem(), run.target(), options));
  HONE_ASSIGN_OR_RETURN(const std::vector<v1::Trial> outdated, run.Recall());
  return Search(run, scope, WarmStart(tools, run.problem(), scope, run.job(), outdated)).Run();
}

std::vector<Candidate> CompileAhead(const SearchTools& tools, const Problem& problem,
                                    const v1::Job& job) {
  const v1::SearchOptions& options = job.options();
  std::vector<Candidate> candidates;
  const absl::StatusOr<Scope> scope = Scope::Of(problem, TargetOf(tools.device), options);
  if (!scope.ok()) return candidates;
  SearchPolicy policy = WarmStart(tools, problem, *scope, job, {});
  const size_t count = std::min<size_t>(tools.compiler.workers(), MaxTrials(options));
  while (candidates.size() < count) {
    std::optional<Estimate> next = policy.Next();
    if (!next) break;
    candidates.push_back(StartBuild(tools, problem, *std::move(next)));
  }
  return candidates;
}

}  // namespace hone
