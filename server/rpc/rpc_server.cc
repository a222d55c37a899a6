#include "server/rpc/rpc_server.h"

#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_builder.h>

#include <algorithm>

#include "hone/v1/service.grpc.pb.h"
#include "server/metrics/elapsed_time.h"
#include "server/metrics/log.h"
#include "server/metrics/metrics.h"
#include "server/rpc/api.h"
#include "support/address.h"
#include "support/file_lock.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr int kMostRequestBytes = 64 << 20;
constexpr std::chrono::seconds kShutdownTime(1);

class TunerService final : public v1::Tuner::Service {
 public:
  TunerService(Api& api, Metrics& metrics) : api_(api), metrics_(metrics) {}

#define HONE_STREAMING_RPC(Name)                                                                 \
  grpc::Status Name(grpc::ServerContext* context, const v1::Name##Request* request,              \
                    grpc::ServerWriter<v1::Name##Response>* writer) override {                   \
    const auto write = [writer](const v1::Name##Response& each) { return writer->Write(each); }; \
    const auto cancelled = [context] { return context->IsCancelled(); };                         \
    return Count(#Name, [&] { return api_.Name(*request, {write, cancelled}); });                \
  }
#define HONE_UNARY_RPC(Name)                                                \
  grpc::Status Name(grpc::ServerContext*, const v1::Name##Request* request, \
                    v1::Name##Response* response) override {                \
    return Count(#Name, [&] { return api_.Answer(*request, *response); });  \
  }

  HONE_STREAMING_RPC(Tune)
  HONE_STREAMING_RPC(Bench)
  HONE_UNARY_RPC(Lookup)
  HONE_UNARY_RPC(FetchBinary)
  HONE_UNARY_RPC(FetchPlan)
  HONE_UNARY_RPC(ListDevices)
  HONE_UNARY_RPC(ListChoices)
  HONE_UNARY_RPC(ListTrials)
  HONE_UNARY_RPC(ListJobs)
  HONE_UNARY_RPC(CancelJob)

 private:
  grpc::Status Count(const char* method, absl::FunctionRef<absl::Status()> answer) {
    const ElapsedTime elapsed;
    const absl::Status status = answer();
    metrics_.CountRpc(method, status.code(), elapsed.Read());
    return {static_cast<grpc::StatusCode>(status.raw_code()), std::string(status.message())};
  }

  Api& api_;
  Metrics& metrics_;
};

absl::Status CannotListen(absl::string_view address, absl::string_view reason) {
  return absl::UnavailableError(absl::StrCat("cannot listen on ", address, ": ", reason,
                                             "; name another address with --listen"));
}

// gRPC would take a live socket over without a word.
absl::StatusOr<FileLock> LockSocket(const std::string& path) {
  absl::StatusOr<FileLock> lock = FileLock::Take(path + ".lock");
  if (lock.ok()) return lock;
  return CannotListen("unix:" + path, absl::IsAlreadyExists(lock.status())
                                          ? "another honed listens there"
                                          : lock.status().message());
}

}  // namespace

struct RpcServer::State {
  TunerService service;
  std::vector<FileLock> socket_locks;
  std::unique_ptr<grpc::Server> server;
};

RpcServer::RpcServer(Api& api, Metrics& metrics) : state_(new State{.service = {api, metrics}}) {}

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(std::span<const std::string> addresses,
                                                            Api& api, Metrics& metrics) {
  gpr_set_log_function(
      [](gpr_log_func_args* line) { Log(LogLevel::kDebug, "gRPC: ", line->message); });
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  std::unique_ptr<RpcServer> server(new RpcServer(api, metrics));
  grpc::ServerBuilder builder;
  // Otherwise two daemons share a port, and each gets some of the connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(kMostRequestBytes);
  builder.RegisterService(&server->state_->service);
  std::vector<int> ports(addresses.size(), -1);
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (const std::optional<std::string> path = SocketPath(addresses[i])) {
      HONE_ASSIGN_OR_RETURN(FileLock lock, LockSocket(*path));
      server->state_->socket_locks.push_back(std::move(lock));
    }
    builder.AddListeningPort(addresses[i], grpc::InsecureServerCredentials(), &ports[i]);
  }
  server->state_->server = builder.BuildAndStart();
  if (server->state_->server == nullptr) {
    // The builder binds in order, and stops at the first that fails.
    const auto failed = std::ranges::find_if(ports, [](int port) { return port <= 0; });
    return CannotListen(addresses[failed == ports.end() ? 0 : failed - ports.begin()],
                        "it is in use, or is not this host's");
  }
  for (size_t i = 0; i < addresses.size(); ++i) {
    server->addresses_.push_back(SocketPath(addresses[i]) ? addresses[i]
                                                          : WithPort(addresses[i], ports[i]));
  }
  return server;
}

RpcServer::~RpcServer() {
  if (state_->server == nullptr) return;
  state_->server->Shutdown(std::chrono::system_clock::now() + kShutdownTime);
}

}  // namespace hone
