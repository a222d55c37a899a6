#include "server/rpc/tuner_service.h"

#include <map>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "hone/v1/service.grpc.pb.h"
#include "server/access/access.h"
#include "server/rpc/api.h"
#include "server/telemetry/activity.h"
#include "server/telemetry/elapsed_time.h"
#include "server/telemetry/log.h"
#include "server/telemetry/metrics.h"
#include "support/address.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone {
namespace {

// Certificates with no name at all must still tell their holders apart.
std::string HolderOf(const grpc::AuthContext& tls) {
  const auto first = [&tls](const char* property) {
    const std::vector<grpc::string_ref> values = tls.FindPropertyValues(property);
    return values.empty() ? "" : std::string(values[0].data(), values[0].size());
  };
  for (const char* property : {"x509_common_name", "x509_subject_alternative_name"}) {
    if (std::string name = first(property); !name.empty()) return name;
  }
  constexpr size_t kDigits = 32;
  return Sha256Hex(first("x509_pem_cert")).substr(0, kDigits);
}

Peer PeerOf(const grpc::ServerContext& context) {
  Peer peer;
  const std::string name = context.peer();
  absl::string_view rest = name;
  // A call keeps its connection's descriptor open, so the number cannot be another's by now.
  if (int connection = 0;
      absl::ConsumePrefix(&rest, "fd:") && absl::SimpleAtoi(rest, &connection)) {
    peer.user = UserOf(connection);
  } else if (const auto tls = context.auth_context();
             tls && !tls->FindPropertyValues("x509_pem_cert").empty()) {
    peer.certificate = HolderOf(*tls);
  }
  const auto header = context.client_metadata().find("authorization");
  if (header != context.client_metadata().end()) {
    peer.authorization.emplace(header->second.data(), header->second.size());
  }
  return peer;
}

class TunerService final : public v1::Tuner::Service {
 public:
  TunerService(const Daemon& daemon, const Access& access) : daemon_(daemon), access_(access) {}

#define HONE_STREAMING_RPC(Name, role)                                                           \
  grpc::Status Name(grpc::ServerContext* context, const v1::Name##Request* request,              \
                    grpc::ServerWriter<v1::Name##Response>* writer) override {                   \
    const auto write = [writer](const v1::Name##Response& each) { return writer->Write(each); }; \
    const auto cancelled = [context] { return context->IsCancelled(); };                         \
    return Serve({#Name, v1::role, true}, *context,                                              \
                 [&](Api& api) { return api.Answer(*request, {write, cancelled}); });            \
  }
#define HONE_UPLOADING_RPC(Name, role)                                                           \
  grpc::Status Name(grpc::ServerContext* context, grpc::ServerReader<v1::Name##Request>* reader, \
                    v1::Name##Response* response) override {                                     \
    const auto read = [reader](v1::Name##Request& part) { return reader->Read(&part); };         \
    const auto cancelled = [context] { return context->IsCancelled(); };                         \
    return Serve({#Name, v1::role, true}, *context, [&](Api& api) {                              \
      return api.Answer(RequestStream<v1::Name##Request>{read, cancelled}, *response);           \
    });                                                                                          \
  }
#define HONE_UNARY_RPC(Name, role)                                                  \
  grpc::Status Name(grpc::ServerContext* context, const v1::Name##Request* request, \
                    v1::Name##Response* response) override {                        \
    return Serve({#Name, v1::role}, *context,                                       \
                 [&](Api& api) { return api.Answer(*request, *response); });        \
  }

  HONE_UNARY_RPC(Lookup, ROLE_READ)
  HONE_UNARY_RPC(FetchBinary, ROLE_READ)
  HONE_UNARY_RPC(FetchPlan, ROLE_READ)
  HONE_UNARY_RPC(ListDevices, ROLE_READ)
  HONE_UNARY_RPC(ListChoices, ROLE_READ)
  HONE_UNARY_RPC(ListTrials, ROLE_READ)
  HONE_UNARY_RPC(ListJobs, ROLE_READ)
  HONE_STREAMING_RPC(Tune, ROLE_TUNE)
  HONE_STREAMING_RPC(Bench, ROLE_TUNE)
  HONE_STREAMING_RPC(Build, ROLE_TUNE)
  HONE_UPLOADING_RPC(SendKernel, ROLE_TUNE)
  HONE_UNARY_RPC(CancelJob, ROLE_TUNE)
  HONE_UNARY_RPC(Pin, ROLE_TUNE)
  HONE_UNARY_RPC(Revoke, ROLE_TUNE)
  HONE_STREAMING_RPC(Backup, ROLE_ADMIN)
  HONE_UNARY_RPC(CheckStore, ROLE_ADMIN)
  HONE_UPLOADING_RPC(Restore, ROLE_ADMIN)
  HONE_UPLOADING_RPC(Import, ROLE_ADMIN)

 private:
  struct Method {
    const char* name;
    v1::Role min_role;
    bool streams = false;
  };
  using Answer = absl::FunctionRef<absl::Status(Api&)>;

  grpc::Status Serve(const Method& method, const grpc::ServerContext& context, Answer answer) {
    if (!daemon_.activity.Begin()) return {grpc::UNAVAILABLE, "it has been idle, and is leaving"};
    const absl::Cleanup end = [this] { daemon_.activity.End(); };
    const ElapsedTime elapsed;
    const LogField rpc("rpc", method.name);
    const absl::Status status = Admit(method, context, answer);
    if (absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status)) {
      Log(LogLevel::kInfo, "refused ", context.peer(), ": ", status.message());
    }
    daemon_.metrics.CountRpc(method.name, status.code(), elapsed.Read());
    // The message travels in a header, and a client drops those of over 8 KiB.
    constexpr size_t kMaxMessageBytes = 2000;
    return {static_cast<grpc::StatusCode>(status.raw_code()),
            std::string(status.message().substr(0, kMaxMessageBytes))};
  }

  absl::Status Admit(const Method& method, const grpc::ServerContext& context, Answer answer) {
    HONE_ASSIGN_OR_RETURN(const v1::Caller caller, access_.Identify(PeerOf(context)));
    HONE_RETURN_IF_ERROR(RequireRole(caller, method.min_role, method.name));
    const LogField name("caller", caller.name());
    Api api(daemon_, access_, caller);
    if (!method.streams) return answer(api);

    // Each holds a thread for as long as its client likes.
    const absl::Cleanup leave = [&] { CountStreams(caller.name(), -1); };
    if (CountStreams(caller.name(), 1) <= daemon_.limits.streams_per_caller) return answer(api);
    return ResourceExhausted(
        caller.name(), " has ", daemon_.limits.streams_per_caller,
        " calls open; wait for one, or raise honed's --max-streams-per-caller");
  }

  int CountStreams(const std::string& caller, int change) {
    const std::lock_guard lock(mutex_);
    return streams_[caller] += change;
  }

  const Daemon& daemon_;
  const Access& access_;
  std::mutex mutex_;
  std::map<std::string, int> streams_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeTunerService(const Daemon& daemon, const Access& access) {
  return std::make_unique<TunerService>(daemon, access);
}

}  // namespace hone
