#include "server/jobs/device_runner.h"

#include <utility>

#include "absl/time/clock.h"
#include "server/search/tune.h"
#include "server/subjects/product_subject.h"
#include "server/telemetry/log.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr int kFailuresToSetAside = 3;

// Each try may start a worker, so a long queue must not be tried at full speed.
constexpr absl::Duration kPauseAfterWait = absl::Milliseconds(250);

Problem SmallProblem() {
  v1::Problem message;
  ParseShape("8x8x8", message).IgnoreError();
  return ProblemFromProto(message).value();
}

}  // namespace

DeviceRunner::DeviceRunner(const MeasureTools& tools, Store& store, JobQueue& queue,
                           Devices& devices, StoreKeeper& keeper, const RunnerTimes& times)
    : tools_(tools),
      search_tools_{tools.device, tools.compilers,
                    [this](const Subject& subject, std::stop_token stop) {
                      return std::make_unique<WorkerMeasurer>(tools_, subject, std::move(stop));
                    },
                    store, tools.metrics},
      queue_(queue),
      devices_(devices),
      keeper_(keeper),
      times_(times),
      thread_([this](const std::stop_token& stop) { Work(stop); }) {}

void DeviceRunner::Work(const std::stop_token& stop) {
  const LogField device("device", tools_.device.id());
  for (ElapsedTime idle; !queue_.closed();) {
    if (failed_probes_ >= kFailuresToSetAside && since_probe_.Read() >= times_.probe) Probe(stop);
    if (const std::optional<Turn> turn = queue_.Take(tools_.device.id(), times_.idle)) {
      Run(*turn, stop);
      idle = {};
    } else if (idle.Read() >= times_.idle) {
      tools_.measure_worker.Release();
      keeper_.Recheck();
    }
  }
}

void DeviceRunner::Run(const Turn& turn, const std::stop_token& stop) {
  const int64_t id = turn.job.id();
  const LogField job("job", id);
  const LogField caller("caller", turn.job.caller().name());
  const LogField problem("problem", ToString(turn.subject->key()));
  if (const std::string fault = devices_.FaultOf(tools_.device); !fault.empty()) {
    return Wait(turn.job, "the device is set aside: " + fault);
  }
  std::optional<v1::Choice> choice;
  tools_.metrics.SetRunning(tools_.device.id(), true);
  const absl::Status status = Search(turn, choice);
  tools_.metrics.SetRunning(tools_.device.id(), false);
  keeper_.MakeRoom().IgnoreError();  // The next job says so.
  ReleaseIfExclusive();

  if (status.ok()) {
    failed_probes_ = 0;
    if (choice) {
      Log(LogLevel::kInfo, "chose ", choice->config().text(), ": ", choice->time_us(), " us, ",
          choice->speedup(), " times the baseline's speed");
    }
    return queue_.Finish(id, status, choice);
  }
  if (turn.stop.stop_requested()) return queue_.PutBack(id, "");
  if (MeansLater(status)) return Wait(turn.job, status.message());
  Log(LogLevel::kWarning, "failed: ", status.message());
  queue_.Finish(id, status);
  Probe(stop);
  ReleaseIfExclusive();
}

// The program that waits for a job's result can open such a GPU only once the worker is gone.
void DeviceRunner::ReleaseIfExclusive() {
  if (tools_.device.exclusive() && !queue_.Peek(tools_.device.id()))
    tools_.measure_worker.Release();
}

absl::Status DeviceRunner::Search(const Turn& turn, std::optional<v1::Choice>& choice) {
  HONE_RETURN_IF_ERROR(keeper_.MakeRoom());
  const int64_t id = turn.job.id();
  const auto offer_turn = [this, id, so_far = ElapsedTime()] {
    if (so_far.Read() >= times_.turn) queue_.OfferTurn(id);
  };
  JobRun run(search_tools_, turn.subject, turn.job, turn.stop,
             {[this](const v1::Job& job) { Report(job); }, offer_turn});
  if (turn.action) return turn.action(run, choice);
  HONE_ASSIGN_OR_RETURN(choice, Tune(run));
  return absl::OkStatus();
}

void DeviceRunner::Wait(const v1::Job& job, absl::string_view reason) {
  tools_.measure_worker.Release();
  tools_.metrics.CountWait(tools_.device.id());
  if (std::exchange(last_wait_, std::string(reason)) != reason) {
    Log(LogLevel::kInfo, "waiting: ", reason);
  }
  queue_.PutBack(job.id(), reason);
  absl::SleepFor(kPauseAfterWait);
}

// A job may fail for reasons of its own. One this small fails only for the device's.
void DeviceRunner::Probe(const std::stop_token& stop) {
  since_probe_ = {};
  WorkerMeasurer measurer(tools_, ProductSubject(SmallProblem()), stop);
  absl::Status status = measurer.Admit(/*alone=*/false);
  if (status.ok()) status = measurer.Prepare().status();
  if (!status.ok()) tools_.measure_worker.Release();
  if (MeansLater(status) || stop.stop_requested()) return;

  const bool was_aside = failed_probes_ >= kFailuresToSetAside;
  failed_probes_ = status.ok() ? 0 : failed_probes_ + 1;
  const bool aside = failed_probes_ >= kFailuresToSetAside;
  devices_.SetFault(tools_.device, aside ? std::string(status.message()) : "");
  tools_.metrics.SetDeviceUp(tools_.device.id(), !aside);
  if (aside && !was_aside) Log(LogLevel::kError, "setting the device aside: ", status.message());
  if (was_aside && !aside) Log(LogLevel::kInfo, "the device works again");
}

// While a GPU races the finalists, the host is free to begin on the next job.
void DeviceRunner::Report(const v1::Job& job) {
  queue_.Report(job);
  if (job.state() != v1::JOB_STATE_CONFIRMING || !TargetOf(tools_.device).is_gpu()) return;
  const std::optional<Turn> next = queue_.Peek(tools_.device.id());
  if (!next || next->action || next->job.id() == upcoming_job_) return;
  upcoming_job_ = next->job.id();
  upcoming_builds_ = std::async(std::launch::async, CompileAhead, std::cref(search_tools_),
                                next->subject, next->job);
}

}  // namespace hone
