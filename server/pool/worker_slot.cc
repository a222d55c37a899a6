#include "server/pool/worker_slot.h"

#include "absl/strings/cord.h"
#include "hone/worker/worker.pb.h"
#include "server/search/measurer.h"
#include "server/telemetry/log.h"
#include "support/status.h"

namespace hone {
namespace {

absl::Status ErrorOf(const worker::Reply& reply) {
  const absl::Status status = StatusOf(reply);
  if (absl::IsResourceExhausted(status)) return Later(status);
  if (!status.ok() && reply.exiting()) return absl::AbortedError(status.message());
  const bool reads_as_loss = absl::IsAborted(status) || absl::IsDeadlineExceeded(status);
  return reads_as_loss ? absl::InternalError(status.message()) : status;
}

}  // namespace

absl::StatusOr<worker::Reply> WorkerSlot::Call(const worker::Request& request,
                                               absl::Duration timeout,
                                               const std::stop_token& stop) {
  if (stop.stop_requested()) return absl::CancelledError("the job was stopped");
  if (worker_ != nullptr && worker_->ended()) Lose("it ended while idle");
  if (worker_ == nullptr) {
    HONE_ASSIGN_OR_RETURN(worker_, WorkerProcess::Start());
  }
  absl::StatusOr<worker::Reply> reply;
  {
    const std::stop_callback kill(stop, [this] { worker_->Kill(); });
    reply = worker_->Call(request, timeout);
  }
  if (stop.stop_requested()) {
    Release();
    return absl::CancelledError("the job was stopped");
  }
  if (!reply.ok()) {
    Lose(reply.status().message());
    return absl::IsUnavailable(reply.status()) ? Later(reply.status()) : reply.status();
  }
  if (reply->exiting()) Lose("it lost its device context");
  HONE_RETURN_IF_ERROR(ErrorOf(*reply));
  return reply;
}

void WorkerSlot::Lose(absl::string_view reason) {
  Log(LogLevel::kWarning, "replacing a ", role_, " worker: ", reason);
  metrics_.CountWorkerRestart(role_);
  Release();
}

}  // namespace hone
