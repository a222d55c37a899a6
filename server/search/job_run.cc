#include "server/search/job_run.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "server/search/statistics.h"
#include "server/telemetry/log.h"
#include "server/telemetry/metrics.h"
#include "support/status.h"

namespace hone {
namespace {

bool CostsAWorker(const v1::Trial& trial) {
  return trial.outcome() == v1::OUTCOME_CRASHED || trial.outcome() == v1::OUTCOME_TIMED_OUT;
}

}  // namespace

JobRun::JobRun(const SearchTools& tools, SharedSubject subject, v1::Job job, std::stop_token stop,
               JobListener listener)
    : tools_(tools),
      subject_(std::move(subject)),
      key_(subject_->key()),
      target_(TargetOf(tools.device)),
      stop_(std::move(stop)),
      listener_(std::move(listener)),
      earlier_turns_(absl::Seconds(job.elapsed_s())),
      job_(std::move(job)),
      measurer_(tools.open_measurer(*subject_, stop_)) {
  job_.clear_best();
}

std::unique_ptr<JobRun> JobRun::AtLowEdge() const {
  SharedSubject edge = subject_->LowEdge();
  if (edge == nullptr) return nullptr;
  auto low = std::make_unique<JobRun>(tools_, std::move(edge), job_, stop_,
                                      JobListener{[](const v1::Job&) {}, [] {}});
  low->KeepTrialsToItself();
  return low;
}

absl::Status JobRun::Begin() {
  HONE_RETURN_IF_ERROR(measurer_->Admit(/*alone=*/job_.background()));
  SetState(v1::JOB_STATE_SEARCHING);
  const auto [reference, usual] = subject_->landmarks();
  if (reference) landmarks_.push_back(Start({.config = *reference}));
  if (usual && usual != reference) landmarks_.push_back(Start({.config = *usual}));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<v1::Trial>> JobRun::Recall() {
  HONE_ASSIGN_OR_RETURN(std::vector<StoredTrial> stored, tools_.store.Trials(key_));
  std::vector<v1::Trial> outdated;
  for (auto& [id, job_id, trial] : stored) {
    const bool current = SameEnvironment(trial.environment(), EnvironmentOf(trial));
    // A compile may have failed for a limit that has since been raised.
    const bool to_repeat =
        job_id != job_.id() && (trial.outcome() == v1::OUTCOME_COMPILE_FAILED ||
                                (job_.options().force() && !CostsAWorker(trial)));
    if (current && !to_repeat) {
      trials_[trial.config().text()] = std::move(trial);
      continue;
    }
    if (current) trials_.erase(trial.config().text());
    if (trial.outcome() == v1::OUTCOME_VERIFIED) outdated.push_back(std::move(trial));
  }
  std::ranges::stable_sort(outdated, {}, &v1::Trial::time_us);
  return outdated;
}

absl::StatusOr<std::vector<Candidate>> JobRun::Prepare() {
  if (subject_->landmarks().reference) HONE_RETURN_IF_ERROR(SetReference(landmarks_.at(0)));
  HONE_ASSIGN_OR_RETURN(const std::vector<std::string> texts, measurer_->Prepare());
  std::vector<Candidate> vendors = landmarks_;
  for (const std::string& text : texts) {
    absl::StatusOr<Config> config = ParseConfig(text);
    if (config.ok() && !subject_->TraitsOf(config->family).only_baseline) {
      config = subject_->Complete(target_, *config);
    }
    if (config.ok()) {
      vendors.push_back(Start({.config = *std::move(config)}));
    } else {
      Log(LogLevel::kWarning, "leaving out ", text, ": ", config.status().message());
    }
  }
  return vendors;
}

// Its own trial shows whether it writes all of its outputs, and the same ones each time.
absl::Status JobRun::SetReference(const Candidate& reference) {
  HONE_RETURN_IF_ERROR(measurer_->Prepare().status());  // All but the answers, while it compiles.
  HONE_RETURN_IF_ERROR(AwaitAny({&reference, 1}, absl::InfiniteDuration()).status());
  if (reference.build->result.ok()) {
    HONE_ASSIGN_OR_RETURN(const worker::Contender contender, Contender(reference));
    measurer_->SetReference(contender);
  }
  HONE_ASSIGN_OR_RETURN(v1::Trial trial, TrialOfBuild(reference));
  if (trial.outcome() == v1::OUTCOME_UNSPECIFIED) {
    HONE_ASSIGN_OR_RETURN(trial, Try(reference, 0));
  }
  if (trial.outcome() == v1::OUTCOME_VERIFIED || trial.outcome() == v1::OUTCOME_REVOKED)
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the reference config ",
      trial.outcome() == v1::OUTCOME_COMPILE_FAILED ? "does not compile" : "fails its own trial",
      ": ", trial.reason()));
}

absl::StatusOr<std::optional<Candidate>> JobRun::FindBaseline() {
  HONE_ASSIGN_OR_RETURN(const std::vector<Candidate> vendors, Prepare());
  for (const Candidate& vendor : vendors) {
    HONE_ASSIGN_OR_RETURN(const v1::Trial trial, Try(vendor, 0));
    if (trial.outcome() == v1::OUTCOME_VERIFIED) return vendor;
  }
  return std::nullopt;
}

Candidate JobRun::Start(Estimate estimate) const {
  return StartBuild(tools_, subject_, std::move(estimate));
}

absl::StatusOr<std::optional<size_t>> JobRun::AwaitAny(std::span<const Candidate> candidates,
                                                       absl::Duration timeout) {
  std::optional<size_t> position;
  const auto any_ready = [&] {
    const auto ready = std::ranges::find_if(candidates, &Candidate::ready);
    if (ready != candidates.end()) position = ready - candidates.begin();
    return position.has_value();
  };
  tools_.compiler.Await(any_ready, timeout, stop_);
  if (stop_.stop_requested()) return absl::CancelledError("the job was stopped");
  return position;
}

absl::StatusOr<v1::Trial> JobRun::Try(const Candidate& candidate, double best_time_us) {
  const auto known = trials_.find(candidate.text);
  if (known != trials_.end()) {
    Remember(v1::Trial(known->second));
    return trials_.at(candidate.text);
  }
  HONE_RETURN_IF_ERROR(AwaitAny({&candidate, 1}, absl::InfiniteDuration()).status());
  HONE_ASSIGN_OR_RETURN(v1::Trial trial, TrialOfBuild(candidate));
  if (trial.outcome() == v1::OUTCOME_UNSPECIFIED) {
    HONE_ASSIGN_OR_RETURN(worker::Contender contender, Contender(candidate));
    HONE_ASSIGN_OR_RETURN(const worker::TrialReply reply,
                          measurer_->Trial(std::move(contender), best_time_us));
    trial.set_outcome(reply.outcome());
    trial.set_reason(ShortReason(reply.reason()));
    trial.set_time_us(MedianOf({reply.samples_us().begin(), reply.samples_us().end()}).value);
    trial.set_samples(reply.samples_us_size());
  }
  HONE_RETURN_IF_ERROR(Commit(trial));
  return trial;
}

absl::StatusOr<worker::Contender> JobRun::Contender(const Candidate& candidate) {
  HONE_RETURN_IF_ERROR(AwaitAny({&candidate, 1}, absl::InfiniteDuration()).status());
  return ContenderOf(target_, candidate);
}

absl::Status JobRun::Commit(v1::Trial& trial) {
  *trial.mutable_environment() = EnvironmentOf(trial);
  trial.set_unix_ms(absl::ToUnixMillis(absl::Now()));
  job_.set_trials(job_.trials() + 1);
  job_.set_elapsed_s(absl::ToDoubleSeconds(earlier_turns_ + this_turn_.Read()));
  if (stores_trials_) HONE_RETURN_IF_ERROR(tools_.store.AddTrial(key_, trial, job_));
  tools_.metrics.CountTrial(tools_.device.id(), trial);
  Log(LogLevel::kDebug, trial.config().text(), ": ", v1::Outcome_Name(trial.outcome()), ", ",
      trial.time_us(), " us ", trial.reason());
  Remember(trial);
  Report();
  return absl::OkStatus();
}

void JobRun::SetState(v1::JobState state) {
  job_.set_state(state);
  Report();
}

void JobRun::SetBaselineTime(double time_us) {
  job_.set_baseline_time_us(time_us);
  Report();
}

absl::Duration JobRun::Budget() const {
  return job_.budget_s() > 0 ? absl::Seconds(job_.budget_s()) : absl::InfiniteDuration();
}

absl::Duration JobRun::TimeLeft() const { return Budget() - earlier_turns_ - this_turn_.Read(); }

v1::Environment JobRun::EnvironmentOf(const v1::Trial& trial) const {
  return WithUpload(tools_.store.EnvironmentOf(trial.config().family()), key_);
}

void JobRun::Remember(const v1::Trial& trial) {
  trials_[trial.config().text()] = trial;
  if (trial.outcome() != v1::OUTCOME_VERIFIED) {
    if (job_.best().config().text() == trial.config().text()) job_.clear_best();
  } else if (!subject_->TraitsOf(trial.config().family()).only_baseline &&
             (!job_.has_best() || trial.time_us() < job_.best().time_us())) {
    *job_.mutable_best() = trial;
  }
}

void JobRun::Report() {
  job_.set_elapsed_s(absl::ToDoubleSeconds(earlier_turns_ + this_turn_.Read()));
  listener_.report(job_);
}

}  // namespace hone
