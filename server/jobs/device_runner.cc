#include "server/jobs/device_runner.h"

#include "server/metrics/log.h"
#include "server/search/bench.h"
#include "server/search/tune.h"

namespace hone {

DeviceRunner::DeviceRunner(const SearchTools& tools, JobQueue& queue, absl::Duration idle_timeout)
    : tools_(tools), queue_(queue), idle_timeout_(idle_timeout), thread_([this] { Work(); }) {}

void DeviceRunner::Work() {
  for (ElapsedTime idle; !queue_.closed();) {
    if (const std::optional<Turn> turn = queue_.Take(tools_.device.id(), idle_timeout_)) {
      Run(*turn);
      idle = {};
    } else if (idle.Read() >= idle_timeout_) {
      tools_.measure_worker.Release();
    }
  }
}

void DeviceRunner::Run(const Turn& turn) {
  const int64_t id = turn.job.id();
  const std::string name = absl::StrCat("job ", id, " (", ToString(turn.problem), ")");
  JobRun run(tools_, turn.problem, turn.job, turn.stop,
             [this](const v1::Job& job) { Report(job); });
  absl::Status status;
  if (turn.bench_configs) {
    status = Bench(run, *turn.bench_configs,
                   [&](const v1::BenchResult& result) { queue_.Publish(id, result); });
    if (status.ok()) return queue_.Finish(id, status);
  } else if (const absl::StatusOr<v1::Choice> choice = Tune(run); choice.ok()) {
    Log(LogLevel::kInfo, name, " chose ", choice->config().text(), ": ", choice->time_us(), " us, ",
        choice->speedup(), " times the baseline's speed");
    return queue_.Finish(id, status, *choice);
  } else {
    status = choice.status();
  }

  if (turn.stop.stop_requested()) return queue_.PutBack(id, "");
  if (MeansLater(status)) {
    tools_.measure_worker.Release();
    return queue_.PutBack(id, status.message());
  }
  Log(LogLevel::kWarning, name, " failed: ", status.message());
  queue_.Finish(id, status);
}

// While a GPU races the finalists, the compilers are free to begin on the next job.
void DeviceRunner::Report(const v1::Job& job) {
  queue_.Report(job);
  if (job.state() != v1::JOB_STATE_CONFIRMING || !TargetOf(tools_.device).is_gpu()) return;
  const std::optional<Turn> next = queue_.Peek(tools_.device.id());
  if (!next || next->bench_configs || next->job.id() == upcoming_job_) return;
  upcoming_job_ = next->job.id();
  upcoming_builds_ = CompileAhead(tools_, next->problem, next->job.options());
}

}  // namespace hone
