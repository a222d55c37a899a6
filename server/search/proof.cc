#include "server/search/proof.h"

#include "support/status.h"

namespace hone {
namespace {

// For a choice or an alternative.
template <typename Kernel>
absl::Status ProveKernel(JobRun& run, const Bundle& bundle, const Kernel& kernel) {
  worker::Contender contender;
  contender.set_config(kernel.config().text());
  contender.mutable_plan()->ParseFromString(bundle.plans.at(kernel.plan_hash()));
  if (!kernel.binary_hash().empty()) contender.set_binary(bundle.binaries.at(kernel.binary_hash()));
  // Against this bar, sampling ends as early as it can.
  constexpr double kUnbeatableUs = 1e-3;
  HONE_ASSIGN_OR_RETURN(const worker::TrialReply reply,
                        run.measurer().Trial(std::move(contender), kUnbeatableUs));
  if (reply.outcome() == v1::OUTCOME_VERIFIED) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("the kernel for ", ToString(run.problem()),
                                                    " fails here: ", ShortReason(reply.reason())));
}

}  // namespace

absl::Status Prove(JobRun& run, const Bundle& bundle, const v1::Choice& choice) {
  HONE_RETURN_IF_ERROR(run.Begin());
  HONE_RETURN_IF_ERROR(ProveKernel(run, bundle, choice));
  if (choice.has_alternative())
    HONE_RETURN_IF_ERROR(ProveKernel(run, bundle, choice.alternative()));
  return run.problem().is_range() ? ProveKernel(*run.AtLowEdge(), bundle, choice)
                                  : absl::OkStatus();
}

}  // namespace hone
