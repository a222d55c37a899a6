#include "server/subjects/build.h"

#include "server/subjects/scope.h"
#include "support/status.h"

namespace hone {

absl::StatusOr<worker::Contender> BuildFirstKernel(JobRun& run) {
  constexpr size_t kMaxTries = 8;
  run.KeepTrialsToItself();
  run.SetState(v1::JOB_STATE_SEARCHING);
  HONE_ASSIGN_OR_RETURN(const Scope scope, Scope::Of(*run.key().problem(), run.target(), {}));
  std::string reason;
  for (const Estimate& seed :
       std::span(scope.seeds()).first(std::min(scope.seeds().size(), kMaxTries))) {
    HONE_ASSIGN_OR_RETURN(const bool revoked,
                          run.tools().store.IsRevoked(run.key(), ToProto(seed.config)));
    if (revoked) continue;
    const Candidate candidate = run.Start(seed);
    HONE_ASSIGN_OR_RETURN(const v1::Trial trial, run.Try(candidate, kUnbeatableUs));
    if (trial.outcome() == v1::OUTCOME_VERIFIED) return run.Contender(candidate);
    reason = absl::StrCat(" (", trial.reason().substr(0, trial.reason().find('\n')), ")");
  }
  return absl::FailedPreconditionError(
      absl::StrCat("none of its likeliest configs passed its trial", reason, "; tune it"));
}

}  // namespace hone
