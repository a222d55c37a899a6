#include "client/cli/local_worker.h"

#include "support/status.h"
#include "support/worker_process.h"

namespace hone::cli {
namespace {

absl::StatusOr<worker::Reply> AskNewWorker(const worker::Request& request) {
  HONE_ASSIGN_OR_RETURN(const auto process, WorkerProcess::Start());
  HONE_ASSIGN_OR_RETURN(worker::Reply reply, process->Call(request, absl::Minutes(5)));
  HONE_RETURN_IF_ERROR(StatusOf(reply));
  return reply;
}

}  // namespace

absl::StatusOr<worker::ProbeReply> ProbeDevices() {
  worker::Request request;
  request.mutable_probe();
  HONE_ASSIGN_OR_RETURN(const worker::Reply reply, AskNewWorker(request));
  return reply.probe();
}

absl::StatusOr<worker::CompileReply> CompileSource(const std::string& source,
                                                   const std::string& arch, bool emit_ptx) {
  worker::Request request;
  request.mutable_compile()->set_source(source);
  request.mutable_compile()->set_arch(arch);
  request.mutable_compile()->set_emit_ptx(emit_ptx);
  HONE_ASSIGN_OR_RETURN(const worker::Reply reply, AskNewWorker(request));
  if (reply.compile().binary().empty()) {
    return absl::AbortedError("the compiler refused the kernel:\n" + reply.compile().errors());
  }
  return reply.compile();
}

}  // namespace hone::cli
