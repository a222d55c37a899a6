#include "server/search/tune.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "server/search/finalists.h"
#include "support/status.h"

namespace hone {
namespace {

size_t MaxTrials(const v1::SearchOptions& options) {
  return options.max_trials() > 0 ? options.max_trials() : std::numeric_limits<int32_t>::max();
}

// A compiler may print warnings, and where a header was included, before its first error.
absl::string_view Headline(absl::string_view reason) {
  for (const absl::string_view line : absl::StrSplit(reason, '\n')) {
    if (absl::StrContains(line, "error")) return line;
  }
  return reason.substr(0, reason.find('\n'));
}

// Feeds the strategy's configs through the compilers to the measure worker.
class Search {
 public:
  Search(JobRun& run, Strategy& strategy) : run_(run), strategy_(strategy), finalists_(run) {}

  absl::StatusOr<v1::Choice> Run() {
    HONE_RETURN_IF_ERROR(AdoptStoredTrials());
    Refill();  // These compile while the device is being prepared.
    NoteFirstGuess();
    HONE_RETURN_IF_ERROR(TryVendors());
    while (true) {
      HONE_RETURN_IF_ERROR(Explore());
      for (const Candidate& left : std::exchange(window_, {})) strategy_.Withdraw(left.config());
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
      const std::optional<Estimate> estimate = strategy_.Adopt(text);
      if (!estimate || run_.IsVendors(estimate->config.family) ||
          ToString(estimate->config) != text)
        continue;
      HONE_RETURN_IF_ERROR(Try({.estimate = *estimate, .text = text, .subject = run_.subject()}));
    }
    return absl::OkStatus();
  }

  // The first that is verified is the baseline. The rest compete, but leave half of the trials and
  // of the time to hone's own.
  absl::Status TryVendors() {
    HONE_ASSIGN_OR_RETURN(const std::vector<Candidate> vendors, run_.Prepare());
    bool has_baseline = false;
    for (const Candidate& vendor : vendors) {
      const bool competes = vendor.servable() && strategy_.Contains(vendor.config());
      const size_t share = strategy_.HasConfigs() ? 2 : 1;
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
    while (!CanStop() || (TrialsLeft() > 0 && HasTime())) {
      Refill();
      if (window_.empty()) break;
      const bool must_wait = std::ranges::none_of(window_, &Candidate::ready);
      if (must_wait && run_.target().is_gpu() && !strategy_.IsWorthWaiting()) break;
      const bool may_time_out = CanStop() && has_fair_trial_;
      HONE_ASSIGN_OR_RETURN(
          const std::optional<size_t> ready,
          run_.AwaitAny(window_, may_time_out ? TimeLeft() : absl::InfiniteDuration()));
      if (!ready) break;
      const Candidate candidate = std::move(window_[*ready]);
      window_.erase(window_.begin() + static_cast<std::ptrdiff_t>(*ready));
      const bool is_stopgap = strategy_.IsStopgap(candidate.estimate);
      // It is not withdrawn, or it would come again at once.
      if (is_stopgap && CanStop() && TimeLeft() <= absl::ZeroDuration()) continue;
      if (!strategy_.IsWorthTrying(candidate.config())) {
        strategy_.Withdraw(candidate.config());
        continue;
      }
      HONE_RETURN_IF_ERROR(Try(candidate));
      // Starting a worker, setting a large problem up or compiling can take a whole budget.
      if (!is_stopgap && std::exchange(awaits_first_trial_, false))
        extension_ = std::max(absl::ZeroDuration(), run_.Budget() / 2 - run_.TimeLeft());
      if (extension_ == absl::ZeroDuration()) run_.OfferTurn();  // It would not outlast the turn.
    }
    return TryFirstGuess();
  }

  // Users' kernels have no estimates, and so none.
  void NoteFirstGuess() {
    const auto best = std::ranges::min_element(
        window_, {}, [](const Candidate& each) { return each.estimate.time_us; });
    if (best != window_.end() && best->estimate.time_us > 0) first_guess_ = best->text;
  }

  // The fastest kernels are often the slowest to compile, so a short budget may have passed it by.
  absl::Status TryFirstGuess() {
    const auto missed = std::ranges::find(window_, first_guess_, &Candidate::text);
    if (missed == window_.end() || HasTime() || TrialsLeft() == 0 ||
        !strategy_.IsWorthTrying(missed->config()))
      return absl::OkStatus();
    const Candidate candidate = std::move(*missed);
    window_.erase(missed);
    return Try(candidate);
  }

  // A CPU cannot be timed while anything compiles, so it takes turns: a batch of builds, then their
  // trials.
  void Refill() {
    const bool is_gpu = run_.target().is_gpu();
    if (!is_gpu && !window_.empty()) return;
    size_t width = run_.tools().compiler.workers();
    if (is_gpu) {
      width =
          strategy_.Width(width, window_.size(), std::ranges::count_if(window_, &Candidate::ready));
    }
    width = HasTime() ? std::min(width, TrialsLeft()) : 0;
    if (!CanStop()) width = std::max<size_t>(width, 1);
    while (window_.size() < width) {
      std::optional<Estimate> next = strategy_.Next();
      if (!next) return;
      window_.push_back(run_.Start(*std::move(next)));
    }
  }

  absl::Status Try(const Candidate& candidate) {
    const absl::StatusOr<v1::Trial> trial = run_.Try(candidate, finalists_.BestOwnUs());
    // Passed over, with no verdict: one config's scratch memory must not hold the job up.
    if (MeansLater(trial.status()) && absl::IsResourceExhausted(trial.status()) &&
        NeedsScratch(candidate) && CanStop()) {
      Record(candidate, std::nullopt);
      return absl::OkStatus();
    }
    HONE_RETURN_IF_ERROR(trial.status());
    NoteFailure(*trial);
    const bool verified = trial->outcome() == v1::OUTCOME_VERIFIED;
    Record(candidate, verified ? std::optional(trial->time_us()) : std::nullopt);
    if (verified) finalists_.Add(candidate.estimate, trial->time_us());
    return absl::OkStatus();
  }

  void Record(const Candidate& candidate, std::optional<double> time_us) {
    strategy_.Record(candidate.estimate, time_us);
    has_fair_trial_ |= !strategy_.IsStopgap(candidate.estimate);
  }

  bool NeedsScratch(const Candidate& candidate) const {
    const absl::StatusOr<worker::Contender> contender = ContenderOf(run_.target(), candidate);
    return contender.ok() && run_.subject()->NeedsScratch(contender->plan());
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
    return run_.TimeLeft() + extension_ - std::min(finalists_.RaceTime(), run_.Budget() / 2);
  }

  bool HasTime() const { return !has_fair_trial_ || TimeLeft() > absl::ZeroDuration(); }

  void NoteFailure(const v1::Trial& trial) {
    if (trial.outcome() == v1::OUTCOME_VERIFIED || !first_failure_.empty()) return;
    const std::string& reason = trial.reason();
    first_failure_ = absl::StrCat(" (", trial.config().text(), ": ", Headline(reason), ")");
  }

  absl::Status NothingPassed() {
    for (const auto& [text, trial] : run_.trials()) NoteFailure(trial);  // Those of a race.
    return absl::FailedPreconditionError(
        absl::StrCat("no config in the search passed its trial", first_failure_,
                     "; `hone trials` has the reasons, and --force tries again"));
  }

  JobRun& run_;
  Strategy& strategy_;
  Finalists finalists_;
  std::vector<Candidate> window_;  // Handed out by the strategy, and not yet tried.
  std::string first_guess_;        // The best estimate among the configs that were started first.
  std::string first_failure_;
  bool awaits_first_trial_ = TrialsMade() == 0;  // A job that resumes gets no second extension.
  bool has_fair_trial_ = false;  // Of a config that is no stopgap, in this job or an earlier one.
  absl::Duration extension_;
};

}  // namespace

absl::StatusOr<v1::Choice> Tune(JobRun& run) {
  const SearchTools& tools = run.tools();
  HONE_ASSIGN_OR_RETURN(std::optional<v1::Choice> settled,
                        tools.store.Settled(run.key(), run.job()));
  if (settled) return *std::move(settled);

  HONE_RETURN_IF_ERROR(run.Begin());
  HONE_ASSIGN_OR_RETURN(const std::vector<v1::Trial> outdated, run.Recall());
  HONE_ASSIGN_OR_RETURN(const auto strategy, run.subject()->Search(tools, run.job(), outdated));
  absl::StatusOr<v1::Choice> choice = Search(run, *strategy).Run();
  if (choice.ok()) return choice;
  // Nothing has replaced the old choice, which this search may have proved wrong.
  const auto old = run.trials().find(tools.store.Lookup(run.key()).config().text());
  if (old != run.trials().end() && old->second.outcome() == v1::OUTCOME_WRONG)
    HONE_RETURN_IF_ERROR(tools.store.Retract(run.key(), old->second.config()));
  return choice;
}

std::vector<Candidate> CompileAhead(const SearchTools& tools, const SharedSubject& subject,
                                    const v1::Job& job) {
  const v1::SearchOptions& options = job.options();
  std::vector<Candidate> candidates;
  const absl::StatusOr<std::unique_ptr<Strategy>> strategy = subject->Search(tools, job, {});
  if (!strategy.ok()) return candidates;
  const size_t count = std::min<size_t>(tools.compiler.workers(), MaxTrials(options));
  while (candidates.size() < count) {
    std::optional<Estimate> next = (*strategy)->Next();
    if (!next) break;
    candidates.push_back(StartBuild(tools, subject, *std::move(next)));
  }
  return candidates;
}

}  // namespace hone
