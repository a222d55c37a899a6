#include "server/worker/worker.h"

#include <algorithm>
#include <future>
#include <utility>
#include <vector>

#include "server/worker/admission.h"
#include "server/worker/kernel_setup.h"
#include "server/worker/limited_compile.h"
#include "server/worker/probe.h"
#include "server/worker/product_setup.h"
#include "support/status.h"

namespace hone {
namespace {

// A config that is this much slower than the best will not be a finalist.
constexpr double kHopelessRatio = 1.3;
// By the host's clock: what a first call may spend on setting up, and any call on its launch.
constexpr double kFirstCallUs = 20e3;
constexpr double kLaunchUs = 500;
// The host's clock times such a call well enough to pick finalists, whom the race times again.
constexpr double kLongCallUs = 50 * kLaunchUs;

std::span<const worker::Contender* const> SpanOf(
    const google::protobuf::RepeatedPtrField<worker::Contender>& contenders) {
  return {contenders.data(), static_cast<size_t>(contenders.size())};
}

}  // namespace

worker::Reply Worker::Handle(const worker::Request& request) {
  worker::Reply reply;
  const absl::Status status = Dispatch(request, reply);
  if (!status.ok()) {
    reply.clear_kind();
    reply.set_code(static_cast<int>(status.code()));
    reply.set_message(std::string(status.message()));
    setup_.reset();  // If memory is short, others need it more than a job that has to wait.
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
    if (request.admit().bytes() > 0) setup_.reset();  // Its memory is there for the next job.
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

absl::Status Worker::Open(const worker::Task& task) {
  if (testbed_ != nullptr && task.device() == device_) return absl::OkStatus();
  timer_.reset();
  testbed_.reset();
  device_ = task.device();
  const std::vector<absl::string_view> sources =
      task.problem().has_kernel() ? std::vector{kGpuComparisonSource}
                                  : std::vector{kGpuSweepSource, kGpuProductSource};
  HONE_ASSIGN_OR_RETURN(testbed_,
                        device_ == kCpuId ? OpenCpuTestbed() : OpenGpuTestbed(device_, sources));
  timer_ = std::make_unique<Timer>(*testbed_);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<void>> Worker::SetUp(const worker::Task& task) {
  std::string subject = task.problem().SerializeAsString();
  if (task.device() != device_ || subject != subject_) setup_.reset();
  subject_ = std::move(subject);
  std::future<absl::StatusOr<user::Kernel>> loading;  // While the device opens.
  if (setup_ == nullptr && task.problem().has_kernel())
    loading = std::async(std::launch::async, LoadKernel, std::cref(task));
  HONE_RETURN_IF_ERROR(Open(task));
  HONE_ASSIGN_OR_RETURN(std::shared_ptr<void> claim, testbed_->Claim());
  if (loading.valid()) {
    HONE_ASSIGN_OR_RETURN(user::Kernel kernel, loading.get());
    HONE_ASSIGN_OR_RETURN(setup_, SetUpKernel(*testbed_, task, std::move(kernel)));
  } else if (setup_ == nullptr) {
    HONE_ASSIGN_OR_RETURN(setup_, SetUpProduct(*testbed_, task));
  }
  if (task.has_reference()) HONE_RETURN_IF_ERROR(setup_->TakeReference(task.reference()));
  return claim;
}

// After a kernel's fault, every later call in the process fails too.
bool Worker::ContextIsLost() {
  return testbed_ != nullptr && !testbed_->driver().Synchronize().ok();
}

absl::Status Worker::Prepare(const worker::PrepareRequest& request, worker::PrepareReply& reply) {
  HONE_ASSIGN_OR_RETURN(const auto claim, SetUp(request.task()));
  HONE_ASSIGN_OR_RETURN(const auto configs, setup_->VendorConfigs());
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
  if (reply.outcome() != v1::OUTCOME_VERIFIED && !setup_->Recover()) setup_.reset();
  return absl::OkStatus();
}

absl::Status Worker::VerifyAndTime(const worker::TrialRequest& request, worker::TrialReply& reply) {
  const worker::Contender* const contender = &request.contender();
  HONE_ASSIGN_OR_RETURN(const auto loaded, setup_->Load({&contender, 1}, /*for_race=*/false));
  const Calls& calls = loaded.front();
  reply.set_outcome(v1::OUTCOME_WRONG);
  HONE_ASSIGN_OR_RETURN(Verdict verdict, calls.verify());
  reply.set_reason(verdict.fault);
  if (!verdict.fault.empty()) return absl::OkStatus();
  const double best_us = request.best_time_us();
  const auto is_hopeless = [best_us](double time_us) {
    return best_us > 0 && time_us > kHopelessRatio * best_us;
  };
  // The first call's time may be mostly setting up. A second one also shows a fault that comes
  // late.
  const bool is_in_doubt =
      is_hopeless(verdict.call_us - kLaunchUs) || verdict.call_us > kLongCallUs;
  if (is_in_doubt && !is_hopeless(verdict.call_us - kFirstCallUs)) {
    HONE_ASSIGN_OR_RETURN(verdict, calls.verify());
  }
  std::vector<double> samples_us = {verdict.call_us};
  if (verdict.fault.empty() && !is_hopeless(verdict.call_us - kLaunchUs) &&
      verdict.call_us <= kLongCallUs) {
    HONE_ASSIGN_OR_RETURN(samples_us, timer_->Trial(calls, best_us));
    if (calls.may_keep_state && !is_hopeless(std::ranges::min(samples_us))) {
      HONE_ASSIGN_OR_RETURN(verdict, calls.verify());
    }
  }
  if (!verdict.fault.empty()) {
    reply.set_reason("on a later call, " + verdict.fault);
    return absl::OkStatus();
  }
  reply.mutable_samples_us()->Assign(samples_us.begin(), samples_us.end());
  reply.set_outcome(v1::OUTCOME_VERIFIED);
  return absl::OkStatus();
}

absl::Status Worker::Meter(const worker::EnergyRequest& request, worker::EnergyReply& reply) {
  HONE_ASSIGN_OR_RETURN(const auto claim, SetUp(request.task()));
  HONE_ASSIGN_OR_RETURN(const auto calls,
                        setup_->Load(SpanOf(request.contenders()), /*for_race=*/false));
  HONE_ASSIGN_OR_RETURN(reply, timer_->Meter(calls, request.rounds()));
  return absl::OkStatus();
}

absl::Status Worker::Race(const worker::RaceRequest& request, worker::RaceReply& reply) {
  HONE_ASSIGN_OR_RETURN(const auto claim, SetUp(request.task()));
  HONE_ASSIGN_OR_RETURN(const auto calls,
                        setup_->Load(SpanOf(request.contenders()), /*for_race=*/true));
  HONE_ASSIGN_OR_RETURN(
      const RaceResult result,
      timer_->Race(calls, request.rounds(), request.sustained(), request.min_rounds()));
  // A finalist's trial may have been a single call, if other configs were far ahead of it then.
  for (const Calls& each : calls) {
    if (!each.may_keep_state) continue;
    HONE_ASSIGN_OR_RETURN(const Verdict verdict, each.verify());
    if (!verdict.fault.empty()) return absl::OutOfRangeError(verdict.fault);
  }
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
