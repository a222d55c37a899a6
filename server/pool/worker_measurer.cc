#include "server/pool/worker_measurer.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/families/target.h"
#include "server/search/statistics.h"
#include "server/telemetry/elapsed_time.h"
#include "support/status.h"
#include "support/worker_process.h"

namespace hone {
namespace {

// Deadlines, in calls of the slowest kernel. A trial compares two outputs and takes a few samples.
// Preparing opens the device and runs the plain reference.
constexpr int kCallsPerTrial = 20;
constexpr int kCallsPerRaceSample = 4;
constexpr int kCallsPerPrepare = 400;
constexpr int64_t kFilledBytesPerS = 1 << 20;  // By an expression for each element.
constexpr absl::Duration kPrepareTimeout = absl::Minutes(2);
constexpr absl::Duration kRaceSampleTimeout = absl::Milliseconds(20);
// A background job looks this often whether the GPU's other users are back.
constexpr absl::Duration kLongestIntrusion = absl::Seconds(1);
constexpr absl::Duration kHeatingTimeout = absl::Seconds(5);

// Far below what any working kernel reaches on any device, even a shared one.
absl::Duration SlowestCall(const Subject::Demand& demand, bool is_gpu) {
  const double flops_per_s = is_gpu ? 2e11 : 1e9;
  const double bytes_per_s = is_gpu ? 1e10 : 5e7;
  const auto bytes = static_cast<double>(demand.bytes);
  return absl::Seconds(demand.flops / flops_per_s + bytes / bytes_per_s);
}

}  // namespace

WorkerMeasurer::WorkerMeasurer(const MeasureTools& tools, const Subject& subject,
                               std::stop_token stop)
    : tools_(tools),
      stop_(std::move(stop)),
      is_gpu_(TargetOf(tools.device).is_gpu()),
      operand_bytes_(subject.demand().bytes),
      slowest_call_(SlowestCall(subject.demand(), is_gpu_)) {
  task_.set_device(is_gpu_ ? tools.device.uuid() : tools.device.id());
  subject.Describe(task_);
  task_.set_max_bytes(tools.max_device_bytes);
}

absl::Status WorkerMeasurer::Admit(bool alone) {
  is_background_ = alone;
  return AskToAdmit(std::max<int64_t>(operand_bytes_, 1), alone);
}

absl::Status WorkerMeasurer::CheckOthersIdle() { return AskToAdmit(/*bytes=*/0, /*alone=*/true); }

absl::Status WorkerMeasurer::AskToAdmit(int64_t bytes, bool alone) {
  if (!is_gpu_ || !tools_.yields) return absl::OkStatus();
  worker::Request request;
  request.mutable_admit()->set_device(task_.device());
  request.mutable_admit()->set_bytes(bytes);
  request.mutable_admit()->set_alone(alone);
  HONE_RETURN_IF_ERROR(tools_.measure_worker.Call(request, kPrepareTimeout, stop_).status());
  since_idle_ = {};
  return absl::OkStatus();
}

void WorkerMeasurer::SetReference(const worker::Contender& reference) {
  *task_.mutable_reference() = reference;
  prepared_ = false;
}

void WorkerMeasurer::AllowFor(double call_us) {
  slowest_call_ = std::max(slowest_call_, absl::Microseconds(2 * call_us));
}

absl::StatusOr<std::vector<std::string>> WorkerMeasurer::Prepare() {
  worker::Request request;
  *request.mutable_prepare()->mutable_task() = task_;
  const absl::Duration filling = absl::Seconds(operand_bytes_ / kFilledBytesPerS);
  const absl::StatusOr<worker::Reply> reply =
      Call("prepare", request,
           task_.has_reference() ? tools_.trial_timeout + kCallsPerTrial * slowest_call_ + filling
                                 : kPrepareTimeout + kCallsPerPrepare * slowest_call_);
  if (OutcomeOfLoss(reply.status()) != v1::OUTCOME_UNSPECIFIED) {
    if (task_.has_reference()) {
      return absl::FailedPreconditionError(
          absl::StrCat("the reference config does not run: ", reply.status().message()));
    }
    return absl::InternalError(absl::StrCat("cannot set the problem up on the device: ",
                                            reply.status().message(), "; see the daemon's log"));
  }
  HONE_RETURN_IF_ERROR(reply.status());
  prepared_ = true;
  const auto& configs = reply->prepare().vendor_configs();
  return std::vector<std::string>(configs.begin(), configs.end());
}

absl::StatusOr<worker::TrialReply> WorkerMeasurer::Trial(worker::Contender contender,
                                                         double best_time_us) {
  worker::Request request;
  *request.mutable_trial()->mutable_task() = task_;
  *request.mutable_trial()->mutable_contender() = std::move(contender);
  request.mutable_trial()->set_best_time_us(best_time_us);
  const absl::StatusOr<worker::Reply> reply =
      CallToTime("trial", request, tools_.trial_timeout + kCallsPerTrial * slowest_call_);

  worker::TrialReply verdict;
  verdict.set_outcome(OutcomeOfLoss(reply.status()));
  verdict.set_reason(std::string(reply.status().message()));
  if (verdict.outcome() == v1::OUTCOME_UNSPECIFIED) {
    HONE_RETURN_IF_ERROR(reply.status());
    verdict = reply->trial();
  }
  // After a failure the worker builds its reference anew.
  prepared_ = verdict.outcome() == v1::OUTCOME_VERIFIED;
  // A CPU kernel shares the worker's memory, and the next config must not pay for its stray writes.
  if (!is_gpu_ && verdict.outcome() == v1::OUTCOME_WRONG) tools_.measure_worker.Release();
  return verdict;
}

absl::StatusOr<worker::RaceReply> WorkerMeasurer::Race(
    const std::vector<worker::Contender>& contenders, int rounds, bool sustained) {
  worker::Request request;
  worker::RaceRequest& race = *request.mutable_race();
  *race.mutable_task() = task_;
  race.mutable_contenders()->Assign(contenders.begin(), contenders.end());
  race.set_rounds(rounds);
  race.set_min_rounds(kMinRounds);
  race.set_sustained(sustained);
  const absl::Duration each = rounds * (kRaceSampleTimeout + kCallsPerRaceSample * slowest_call_) +
                              (sustained ? kHeatingTimeout : absl::ZeroDuration());
  HONE_ASSIGN_OR_RETURN(
      worker::Reply reply,
      CallToTime("race", request, tools_.trial_timeout + (race.contenders_size() + 1) * each));
  if (reply.race().samples_size() != race.contenders_size()) {
    return absl::InternalError("a race lacks samples; install hone-worker from the same build");
  }
  // A program that only holds the GPU, as while it waits for this job, disturbs no timing.
  if (v1::Conditions& conditions = *reply.mutable_race()->mutable_conditions();
      conditions.other_users() > 0 && tools_.yields) {
    const absl::Status idle = CheckOthersIdle();
    if (idle.ok()) conditions.clear_other_users();
    if (is_background_) HONE_RETURN_IF_ERROR(idle);
    prepared_ &= idle.ok();
  }
  if (is_gpu_) tools_.metrics.SetGpuConditions(tools_.device.id(), reply.race().conditions());
  return std::move(*reply.mutable_race());
}

absl::StatusOr<worker::EnergyReply> WorkerMeasurer::Meter(
    const std::vector<worker::Contender>& contenders, int rounds) {
  worker::Request request;
  worker::EnergyRequest& energy = *request.mutable_energy();
  *energy.mutable_task() = task_;
  energy.mutable_contenders()->Assign(contenders.begin(), contenders.end());
  energy.set_rounds(rounds);
  const int samples = rounds * energy.contenders_size();
  HONE_ASSIGN_OR_RETURN(
      worker::Reply reply,
      CallToTime("energy", request,
                 tools_.trial_timeout +
                     samples * (kHeatingTimeout + kCallsPerRaceSample * slowest_call_)));
  if (reply.energy().joules_size() != samples)
    return absl::InternalError("the energy lacks samples; install hone-worker from the same build");
  return std::move(*reply.mutable_energy());
}

absl::Duration WorkerMeasurer::RaceSampleTime(double call_us) const {
  return absl::Microseconds(is_gpu_ ? 8 * std::max(call_us, 750.0) : 2 * std::max(call_us, 4000.0));
}

absl::StatusOr<worker::Reply> WorkerMeasurer::Call(const std::string& step,
                                                   const worker::Request& request,
                                                   absl::Duration timeout) {
  if (is_gpu_) timeout += kGpuLockPatience;  // That wait is not the config's fault.
  const ElapsedTime elapsed;
  absl::StatusOr<worker::Reply> reply = tools_.measure_worker.Call(request, timeout, stop_);
  tools_.metrics.CountMeasurement(tools_.device.id(), step, elapsed.Read());
  if (!reply.ok()) prepared_ = false;
  return reply;
}

absl::StatusOr<worker::Reply> WorkerMeasurer::CallToTime(const std::string& step,
                                                         const worker::Request& request,
                                                         absl::Duration timeout) {
  if (is_background_ && since_idle_.Read() >= kLongestIntrusion)
    HONE_RETURN_IF_ERROR(CheckOthersIdle());
  // Each request could stand alone, but then the reference would count against a config's deadline.
  if (!prepared_ || !tools_.measure_worker.occupied()) HONE_RETURN_IF_ERROR(Prepare().status());
  std::optional<CompilePool::Pause> quiet_cores;
  if (!is_gpu_) quiet_cores.emplace(tools_.compilers, stop_);
  return Call(step, request, timeout);
}

}  // namespace hone
