#include "server/worker/worker.h"

#include <utility>
#include <vector>

#include "kernels/families/registry.h"
#include "server/worker/admission.h"
#include "server/worker/bare_gemm.h"
#include "server/worker/limited_compile.h"
#include "server/worker/openblas.h"
#include "server/worker/probe.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr absl::string_view kCpu = "cpu";

}  // namespace

worker::Reply Worker::Handle(const worker::Request& request) {
  worker::Reply reply;
  const absl::Status status = Dispatch(request, reply);
  if (!status.ok()) {
    reply.clear_kind();
    reply.set_code(static_cast<int>(status.code()));
    reply.set_message(std::string(status.message()));
    workbench_.reset();  // If memory is short, others need it more than a job that has to wait.
  }
  reply.set_exiting(ContextIsLost());
  return reply;
}

absl::Status Worker::Dispatch(const worker::Request& request, worker::Reply& reply) {
  if (request.has_prepare()) return Prepare(request.prepare(), *reply.mutable_prepare());
  if (request.has_trial()) return Trial(request.trial(), *reply.mutable_trial());
  if (request.has_race()) return Race(request.race(), *reply.mutable_race());
  if (request.has_energy()) return Meter(request.energy(), *reply.mutable_energy());
  if (request.has_admit()) {
    if (request.admit().bytes() > 0) workbench_.reset();  // Its memory is there for the next job.
    return Admit(request.admit(), testbed_ != nullptr);
  }
  if (request.has_compile()) {
    HONE_ASSIGN_OR_RETURN(*reply.mutable_compile(), CompileWithinLimit(request.compile()));
  } else if (request.has_probe()) {
    *reply.mutable_probe() = Probe();
  } else {
    return absl::UnimplementedError("unknown request; install hone-worker from the same build");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<void>> Worker::SetUp(const worker::Task& task) {
  HONE_ASSIGN_OR_RETURN(const Problem problem, ProblemFromProto(task.problem()));
  if (testbed_ == nullptr || task.device() != device_) {
    workbench_.reset();
    timer_.reset();
    testbed_.reset();
    device_ = task.device();
    HONE_ASSIGN_OR_RETURN(testbed_, device_ == kCpu ? OpenCpuTestbed() : OpenGpuTestbed(device_));
    timer_ = std::make_unique<Timer>(*testbed_);
  }
  HONE_ASSIGN_OR_RETURN(std::shared_ptr<void> claim, testbed_->Claim());
  if (workbench_ == nullptr || workbench_->problem() != problem) {
    workbench_.reset();
    HONE_ASSIGN_OR_RETURN(workbench_, Workbench::Create(*testbed_, problem, task.max_bytes()));
  }
  return claim;
}

absl::StatusOr<std::unique_ptr<Runner>> Worker::Load(const worker::Contender& contender) {
  const Problem& problem = workbench_->problem();
  if (device_ == kCpu && contender.config() == kOpenblasFamily) return LoadOpenblas(problem);
  HONE_RETURN_IF_ERROR(CheckServes(contender.plan(), problem));
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<Launcher> launcher,
                        Launcher::Load(testbed_->driver(), contender.plan(), contender.binary()));
  return std::make_unique<PlanRunner>(std::move(launcher));
}

absl::StatusOr<std::vector<std::unique_ptr<Runner>>> Worker::LoadAll(
    const google::protobuf::RepeatedPtrField<worker::Contender>& contenders) {
  std::vector<std::unique_ptr<Runner>> runners;
  for (const worker::Contender& contender : contenders) {
    HONE_ASSIGN_OR_RETURN(runners.emplace_back(), Load(contender));
  }
  return runners;
}

// After a kernel's fault, every later call in the process fails too.
bool Worker::ContextIsLost() {
  return testbed_ != nullptr && !testbed_->driver().Synchronize().ok();
}

absl::Status Worker::Prepare(const worker::PrepareRequest& request, worker::PrepareReply& reply) {
  HONE_ASSIGN_OR_RETURN(const auto claim, SetUp(request.task()));
  HONE_ASSIGN_OR_RETURN(const auto configs, testbed_->VendorConfigs(workbench_->problem()));
  reply.mutable_vendor_configs()->Assign(configs.begin(), configs.end());
  return absl::OkStatus();
}

absl::Status Worker::Trial(const worker::TrialRequest& request, worker::TrialReply& reply) {
  HONE_ASSIGN_OR_RETURN(const auto claim, SetUp(request.task()));
  const absl::Status status = VerifyAndTime(request, reply);
  if (absl::IsResourceExhausted(status)) return status;
  if (!status.ok()) {
    reply.set_outcome(ContextIsLost() ? v1::OUTCOME_CRASHED : v1::OUTCOME_LAUNCH_FAILED);
    reply.set_reason(std::string(status.message()));
  }
  // It may have written over the reference, and the next config must not pay for that.
  if (reply.outcome() != v1::OUTCOME_VERIFIED) workbench_.reset();
  return absl::OkStatus();
}

absl::Status Worker::VerifyAndTime(const worker::TrialRequest& request, worker::TrialReply& reply) {
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Runner> runner, Load(request.contender()));
  HONE_ASSIGN_OR_RETURN(*reply.mutable_reason(), workbench_->FindFault(*runner));
  if (!reply.reason().empty()) {
    reply.set_outcome(v1::OUTCOME_WRONG);
    return absl::OkStatus();
  }
  HONE_ASSIGN_OR_RETURN(const std::vector<double> samples_us,
                        timer_->Trial(*workbench_, *runner, request.best_time_us()));
  reply.mutable_samples_us()->Assign(samples_us.begin(), samples_us.end());
  reply.set_outcome(v1::OUTCOME_VERIFIED);
  return absl::OkStatus();
}

absl::Status Worker::Meter(const worker::EnergyRequest& request, worker::EnergyReply& reply) {
  HONE_ASSIGN_OR_RETURN(const auto claim, SetUp(request.task()));
  HONE_ASSIGN_OR_RETURN(const auto runners, LoadAll(request.contenders()));
  HONE_ASSIGN_OR_RETURN(reply, timer_->Meter(*workbench_, runners, request.rounds()));
  return absl::OkStatus();
}

absl::Status Worker::Race(const worker::RaceRequest& request, worker::RaceReply& reply) {
  HONE_ASSIGN_OR_RETURN(const auto claim, SetUp(request.task()));
  HONE_ASSIGN_OR_RETURN(auto runners, LoadAll(request.contenders()));
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<Runner> bare, LoadBareGemm(*testbed_, *workbench_));
  if (bare != nullptr) runners.push_back(std::move(bare));
  HONE_ASSIGN_OR_RETURN(const RaceResult result,
                        timer_->Race(*workbench_, runners, request.rounds(), request.sustained(),
                                     request.min_rounds()));
  for (const std::vector<double>& times_us : result.times_us) {
    const bool asked_for = reply.samples_size() < request.contenders_size();
    (asked_for ? reply.add_samples() : reply.mutable_bare())
        ->mutable_times_us()
        ->Assign(times_us.begin(), times_us.end());
  }
  *reply.mutable_conditions() = result.conditions;
  return absl::OkStatus();
}

}  // namespace hone
