#include "server/search/race.h"

#include <algorithm>

#include "support/status.h"

namespace hone {
namespace {

constexpr int kMaxAttempts = 3;

// A sustained race is meant to be at the power cap.
bool IsDisturbed(const v1::Conditions& conditions, bool sustained) {
  return conditions.other_users() > 0 ||
         std::ranges::any_of(conditions.throttle_reasons(), [sustained](const std::string& reason) {
           return !sustained || reason != "power";
         });
}

// Races each candidate alone, and gives those that fail a failed trial. Returns whether any did.
absl::StatusOr<bool> BlameCandidates(JobRun& run, std::span<const Candidate> candidates,
                                     const Race& race, int rounds) {
  bool blamed = false;
  for (size_t i = 0; i < candidates.size(); ++i) {
    const absl::Status status =
        run.measurer().Race({race.contenders[i]}, rounds, run.job().options().sustained()).status();
    if (status.ok()) continue;
    if (OutcomeOfLoss(status) == v1::OUTCOME_UNSPECIFIED) return status;
    HONE_ASSIGN_OR_RETURN(v1::Trial trial, TrialOfBuild(candidates[i]));
    trial.set_outcome(OutcomeOfLoss(status));
    trial.set_reason(ShortReason(absl::StrCat("while it was timed again, ", status.message())));
    HONE_RETURN_IF_ERROR(run.Commit(trial));
    blamed = true;
  }
  return blamed;
}

absl::StatusOr<std::optional<Race>> VerifyAndRace(JobRun& run, std::vector<Candidate> candidates,
                                                  int rounds) {
  if (candidates.front().traits().is_vendor()) {
    HONE_ASSIGN_OR_RETURN(const std::optional<Candidate> baseline, run.FindBaseline());
    candidates.front() = baseline.value_or(candidates.back());
  }
  for (const Candidate& candidate : candidates) {
    HONE_ASSIGN_OR_RETURN(const v1::Trial trial, run.Try(candidate, 0));
    if (trial.outcome() != v1::OUTCOME_VERIFIED) return std::nullopt;
  }
  return RunRace(run, candidates, rounds);
}

}  // namespace

absl::StatusOr<std::optional<Race>> RunRace(JobRun& run, std::span<const Candidate> candidates,
                                            int rounds) {
  run.SetState(v1::JOB_STATE_CONFIRMING);
  Race race;
  for (const Candidate& candidate : candidates) {
    HONE_ASSIGN_OR_RETURN(race.contenders.emplace_back(), run.Contender(candidate));
    run.measurer().AllowFor(run.trials().at(candidate.text).time_us());
  }
  const bool sustained = run.job().options().sustained();
  for (int attempt = 1;; ++attempt) {
    const absl::StatusOr<worker::RaceReply> reply =
        run.measurer().Race(race.contenders, rounds, sustained);
    if (!reply.ok()) {
      if (OutcomeOfLoss(reply.status()) == v1::OUTCOME_UNSPECIFIED) return reply.status();
      HONE_ASSIGN_OR_RETURN(const bool blamed, BlameCandidates(run, candidates, race, rounds));
      if (blamed) return std::nullopt;
      if (attempt < kMaxAttempts) continue;
      return absl::InternalError(absl::StrCat(
          "the finalists fail together, though none does alone: ", reply.status().message(),
          "; check the device"));
    }
    race.conditions = reply->conditions();
    race.provisional = IsDisturbed(race.conditions, sustained);
    // The first retry is made even past the budget.
    const bool may_retry =
        attempt == 1 || (attempt < kMaxAttempts && run.TimeLeft() > absl::ZeroDuration());
    if (race.provisional && may_retry) continue;
    for (const worker::Samples& samples : reply->samples()) {
      race.samples_us.emplace_back(samples.times_us().begin(), samples.times_us().end());
    }
    race.bare_samples_us.assign(reply->bare().times_us().begin(), reply->bare().times_us().end());
    return race;
  }
}

absl::StatusOr<std::optional<Race>> RunRaceAtLowEdge(JobRun& run, std::vector<Candidate> candidates,
                                                     int rounds) {
  const std::unique_ptr<JobRun> low = run.AtLowEdge();
  HONE_ASSIGN_OR_RETURN(std::optional<Race> race,
                        VerifyAndRace(*low, std::move(candidates), rounds));
  if (race) return race;
  bool blamed = false;
  for (auto [text, trial] : low->trials()) {
    if (trial.outcome() == v1::OUTCOME_VERIFIED || run.IsVendors(trial.config().family())) continue;
    trial.set_reason(absl::StrCat("at ", ToString(low->key()), ", ", trial.reason()));
    HONE_RETURN_IF_ERROR(run.Commit(trial));
    blamed = true;
  }
  if (blamed) return std::nullopt;
  return absl::InternalError(absl::StrCat("the baseline fails at ", ToString(low->key())));
}

}  // namespace hone
