#include "server/search/verify.h"

#include "kernels/runtime/choice/kernel_faults.h"
#include "kernels/runtime/choice/packed_choice.h"
#include "support/status.h"

namespace hone {
namespace {

// For a choice or an alternative.
template <typename Kernel>
absl::Status VerifyKernel(JobRun& run, const Bundle& bundle, const Kernel& kernel) {
  worker::Contender contender;
  contender.set_config(kernel.config().text());
  contender.mutable_plan()->ParseFromString(bundle.plans.at(kernel.plan_hash()));
  if (!kernel.binary_hash().empty()) contender.set_binary(bundle.binaries.at(kernel.binary_hash()));
  HONE_ASSIGN_OR_RETURN(const worker::TrialReply reply,
                        run.measurer().Trial(std::move(contender), kUnbeatableUs));
  if (reply.outcome() == v1::OUTCOME_VERIFIED) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("the kernel for ", ToString(run.key()),
                                                    " fails here: ", ShortReason(reply.reason())));
}

absl::Status VerifyKernels(JobRun& run, const Bundle& bundle, const v1::Choice& choice) {
  HONE_RETURN_IF_ERROR(VerifyKernel(run, bundle, choice));
  return choice.has_alternative() ? VerifyKernel(run, bundle, choice.alternative())
                                  : absl::OkStatus();
}

absl::Status RequireVerified(JobRun& run, const Candidate& candidate) {
  HONE_ASSIGN_OR_RETURN(const v1::Trial trial, run.Try(candidate, 0));
  if (trial.outcome() == v1::OUTCOME_VERIFIED) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("it fails here: ", trial.reason()));
}

template <typename Kernel>
absl::Status RebuildKernel(JobRun& run, Kernel& kernel, ChoiceFiles& files) {
  HONE_ASSIGN_OR_RETURN(const Config given, ParseConfig(kernel.config().text()));
  HONE_ASSIGN_OR_RETURN(const Config config, run.subject()->Complete(run.target(), given));
  HONE_RETURN_IF_ERROR(run.subject()->CheckMayServe(run.target(), config));
  const Candidate candidate = run.Start({.config = config});
  HONE_RETURN_IF_ERROR(RequireVerified(run, candidate));
  if (run.key().is_range()) HONE_RETURN_IF_ERROR(RequireVerified(*run.AtLowEdge(), candidate));
  HONE_ASSIGN_OR_RETURN(const worker::Contender contender, run.Contender(candidate));
  *kernel.mutable_config() = ToProto(config);
  kernel.clear_binary_hash();
  AttachFiles(contender, kernel, files);
  return absl::OkStatus();
}

}  // namespace

void AdaptToLibrary(const v1::Device& device, v1::Choice& choice) {
  if (choice.has_alternative() && choice.environment().library() != device.environment().library())
    PromoteAlternative(choice);
}

absl::StatusOr<Rebuilt> Rebuild(JobRun& run, v1::Choice choice) {
  HONE_RETURN_IF_ERROR(run.measurer().Admit(/*alone=*/false));
  run.SetState(v1::JOB_STATE_CONFIRMING);
  AdaptToLibrary(run.tools().device, choice);
  choice.set_kernel_revision(KernelRevision());
  choice.clear_withdrawn();
  ChoiceFiles files;
  HONE_RETURN_IF_ERROR(RebuildKernel(run, choice, files));
  if (choice.has_alternative())
    HONE_RETURN_IF_ERROR(RebuildKernel(run, *choice.mutable_alternative(), files));
  return Rebuilt{std::move(choice), std::move(files)};
}

absl::Status Verify(JobRun& run, const Bundle& bundle, const v1::Choice& choice) {
  HONE_RETURN_IF_ERROR(run.Begin());
  HONE_RETURN_IF_ERROR(VerifyKernels(run, bundle, choice));
  return run.key().is_range() ? VerifyKernels(*run.AtLowEdge(), bundle, choice) : absl::OkStatus();
}

}  // namespace hone
