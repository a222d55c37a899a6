#pragma once

#include <thread>
#include <vector>

#include "server/jobs/job_queue.h"
#include "server/search/candidate.h"

namespace hone {

// The thread that runs one device's jobs, one at a time, until the queue is closed.
class DeviceRunner {
 public:
  // The measure worker is let go after `idle_timeout` without a job.
  DeviceRunner(const SearchTools& tools, JobQueue& queue, absl::Duration idle_timeout);

 private:
  void Work();
  void Run(const Turn& turn);
  void Report(const v1::Job& job);

  const SearchTools tools_;
  JobQueue& queue_;
  const absl::Duration idle_timeout_;
  int64_t upcoming_job_ = 0;
  std::vector<Candidate> upcoming_builds_;
  std::jthread thread_;
};

}  // namespace hone
