#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include "server/telemetry/metrics.h"
#include "support/worker_process.h"

namespace hone {

// The place of one worker, which is started when it is needed and replaced when it is lost. For one
// thread at a time.
class WorkerSlot {
 public:
  WorkerSlot(std::string role, Metrics& metrics) : role_(std::move(role)), metrics_(metrics) {}

  // ABORTED if and only if the worker crashed or its device faulted, and DEADLINE_EXCEEDED if it
  // hung. `stop` ends the call at once, and the worker with it. A reply's own error is an error
  // too.
  absl::StatusOr<worker::Reply> Call(const worker::Request& request, absl::Duration timeout,
                                     const std::stop_token& stop);

  // Whether the worker that answered the last call will also take the next.
  bool occupied() const { return worker_ != nullptr && !worker_->ended(); }

  void Release() { worker_.reset(); }

 private:
  void Lose(absl::string_view reason);

  const std::string role_;
  Metrics& metrics_;
  std::unique_ptr<WorkerProcess> worker_;
};

}  // namespace hone
