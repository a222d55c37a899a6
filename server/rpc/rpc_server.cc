#include "server/rpc/rpc_server.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include <algorithm>

#include "server/rpc/api.h"
#include "server/rpc/socket_listener.h"
#include "server/rpc/tls_credentials.h"
#include "server/rpc/tuner_service.h"
#include "server/telemetry/log.h"
#include "support/address.h"

namespace hone {
namespace {

constexpr std::chrono::seconds kShutdownTime(1);
constexpr int kMaxThreads = 4096;
// A client that answers no ping is taken to have left.
constexpr int kPingIntervalMs = 30'000;
constexpr int kPingPatienceMs = 60'000;
// Clients ping too, and gRPC would cut off one that does so more than every five minutes.
constexpr int kMinClientPingIntervalMs = 1000;

absl::Status CannotListen(absl::string_view address, absl::string_view reason) {
  return absl::UnavailableError(absl::StrCat("cannot listen on ", address, ": ", reason,
                                             "; name another address with --listen"));
}

// A caller can make either library complain at will, so their errors are for debugging only.
void RedirectLibraryLogs() {
  // Below errors, gRPC's traces hold the calls' headers, and so their tokens.
  gpr_set_log_function([](gpr_log_func_args* line) {
    if (line->severity == GPR_LOG_SEVERITY_ERROR) Log(LogLevel::kDebug, "gRPC: ", line->message);
  });
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel level, const char*, int, const std::string& message) {
        const bool fatal = level == google::protobuf::LOGLEVEL_FATAL;
        Log(fatal ? LogLevel::kError : LogLevel::kDebug, "Protobuf: ", message);
      });
}

void Configure(grpc::ServerBuilder& builder, const Limits& limits) {
  // Otherwise two daemons share a port, and each gets some of the connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIntervalMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingPatienceMs);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kMinClientPingIntervalMs);
  builder.SetMaxReceiveMessageSize(static_cast<int>(BytesOfMib(limits.request_mib)));
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxThreads));
}

}  // namespace

struct RpcServer::State {
  std::unique_ptr<grpc::Service> service;
  std::vector<std::shared_ptr<grpc::ServerCredentials>> credentials;
  std::unique_ptr<grpc::Server> server;
  std::vector<std::unique_ptr<SocketListener>> sockets;
};

RpcServer::RpcServer() : state_(std::make_unique<State>()) {}

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(std::span<const std::string> addresses,
                                                            std::optional<gid_t> socket_group,
                                                            const Daemon& daemon,
                                                            const Access& access) {
  RedirectLibraryLogs();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  std::unique_ptr<RpcServer> server(new RpcServer());
  State& state = *server->state_;
  grpc::ServerBuilder builder;
  Configure(builder, daemon.limits);
  state.service = MakeTunerService(daemon, access);
  builder.RegisterService(state.service.get());
  std::vector<int> ports(addresses.size(), 1);
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (const std::optional<std::string> path = SocketPath(addresses[i])) {
      auto socket = SocketListener::Open(*path, socket_group);
      if (!socket.ok()) return CannotListen(addresses[i], socket.status().message());
      state.sockets.push_back(*std::move(socket));
    } else {
      builder.AddListeningPort(addresses[i], state.credentials.emplace_back(CredentialsOf(access)),
                               &(ports[i] = 0));
    }
  }
  state.server = builder.BuildAndStart();
  if (state.server == nullptr) {
    // The builder binds in order, and stops at the first that fails.
    const auto failed = std::ranges::find(ports, 0);
    return CannotListen(addresses[failed == ports.end() ? 0 : failed - ports.begin()],
                        "it is in use, or is not this host's");
  }
  for (const auto& socket : state.sockets) {
    socket->Start(
        [&state](int connection) { AddInsecureChannelFromFd(state.server.get(), connection); });
  }
  for (size_t i = 0; i < addresses.size(); ++i) {
    server->addresses_.push_back(SocketPath(addresses[i]) ? addresses[i]
                                                          : WithPort(addresses[i], ports[i]));
  }
  return server;
}

void RpcServer::ServeConnection(int connection) {
  AddInsecureChannelFromFd(state_->server.get(), connection);
}

RpcServer::~RpcServer() {
  state_->sockets.clear();
  if (state_->server == nullptr) return;
  state_->server->Shutdown(std::chrono::system_clock::now() + kShutdownTime);
}

}  // namespace hone
