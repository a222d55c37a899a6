#include "client/lib/connection.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <utility>

#include "absl/strings/match.h"
#include "client/lib/local_socket.h"
#include "hone/user/kernel.pb.h"
#include "hone/v1/service.grpc.pb.h"
#include "support/address.h"
#include "support/defaults.h"
#include "support/files.h"
#include "support/forks.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone {
namespace {

using Stub = v1::Tuner::Stub;

constexpr int kProblemsPerLookup = 1000;
constexpr int kMaxReplyBytes = 64 << 20;
// A daemon whose host has died or been cut off closes no connection, and only a ping shows it.
constexpr int kPingIntervalMs = 5000;
constexpr int kPingPatienceMs = 15'000;

grpc::ChannelArguments ChannelArguments() {
  grpc::ChannelArguments arguments;
  // Otherwise $http_proxy takes even calls to 127.0.0.1, whatever $no_proxy says of localhost.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIntervalMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingPatienceMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetMaxReceiveMessageSize(kMaxReplyBytes);
  return arguments;
}

std::shared_ptr<grpc::ChannelCredentials> TlsOf(const Credentials& credentials) {
  return grpc::SslCredentials({credentials.authorities, credentials.key, credentials.certificate});
}

bool AwaitConnection(grpc::Channel& channel, const Patience& patience) {
  const auto deadline = absl::ToChronoTime(absl::Now() + patience.for_connection);
  for (;;) {
    const grpc_connectivity_state state = channel.GetState(/*try_to_connect=*/true);
    if (state == GRPC_CHANNEL_READY) return true;
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE && !patience.retries) return false;
    if (!channel.WaitForStateChange(state, deadline)) return false;
  }
}

// A call in the child of a process that has used gRPC hangs, and breaks the parent's next one.
absl::Status StartGrpc() {
  static const int kDepthOfFirstUse = ForkDepth();
  if (kDepthOfFirstUse != ForkDepth()) {
    return absl::UnavailableError(
        "a forked process cannot reach honed once its parent has; use a bundle, or spawn it");
  }
  // It would print each failed handshake, and its traces hold tokens.
  gpr_set_log_function([](gpr_log_func_args*) {});
  return absl::OkStatus();
}

class BlockSink final : public google::protobuf::io::CopyingOutputStream {
 public:
  explicit BlockSink(absl::FunctionRef<bool(absl::string_view)> take) : take_(take) {}

  bool Write(const void* block, int bytes) override {
    return take_({static_cast<const char*>(block), static_cast<size_t>(bytes)});
  }

 private:
  absl::FunctionRef<bool(absl::string_view)> take_;
};

}  // namespace

class Connection::Channel {
 public:
  Channel(std::string address, std::string token, bool may_bring_code, absl::Duration deadline,
          const std::shared_ptr<grpc::Channel>& channel)
      : address_(std::move(address)),
        token_(std::move(token)),
        may_bring_code_(may_bring_code),
        deadline_(deadline),
        stub_(channel) {}

  absl::Status CheckMayBringCode() const {
    if (may_bring_code_) return absl::OkStatus();
    return absl::PermissionDeniedError(absl::StrCat(
        "without TLS, anyone on the way could replace the code that comes from ", address_,
        "; give --tls-ca or HONE_TLS_CA, or accept the risk with --insecure or HONE_INSECURE=1"));
  }

  // gRPC tells why a channel does not connect only by failing a call.
  std::string WhyNotConnected() {
    grpc::ClientContext context;
    context.set_deadline(absl::ToChronoTime(absl::Now() + absl::Seconds(1)));
    v1::ListDevicesResponse response;
    return stub_.ListDevices(&context, {}, &response).error_message();
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request,
                                std::optional<absl::Duration> deadline = std::nullopt) {
    grpc::ClientContext context;
    Authorize(context);
    context.set_deadline(absl::ToChronoTime(absl::Now() + deadline.value_or(deadline_)));
    Response response;
    HONE_RETURN_IF_ERROR(StatusOf((stub_.*method)(&context, request, &response)));
    return response;
  }

  template <typename Item, typename Method, typename Request, typename Response>
  absl::StatusOr<std::vector<Item>> AllPages(
      Method method, Request request,
      const google::protobuf::RepeatedPtrField<Item>& (Response::*items_of)() const) {
    std::vector<Item> items;
    do {
      HONE_ASSIGN_OR_RETURN(const Response page, Call(method, request));
      items.insert(items.end(), (page.*items_of)().begin(), (page.*items_of)().end());
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return items;
  }

  template <typename Method, typename Request, typename Response>
  absl::Status Stream(Method method, const Request& request,
                      const std::function<void(const Response&)>& on_response,
                      bool has_deadline = false) {
    grpc::ClientContext context;
    Authorize(context);
    if (has_deadline) context.set_deadline(absl::ToChronoTime(absl::Now() + deadline_));
    SetOpenStream(&context);
    const auto reader = (stub_.*method)(&context, request);
    for (Response response; reader->Read(&response);) on_response(response);
    SetOpenStream(nullptr);
    return StatusOf(reader->Finish());
  }

  // `read` gives its argument the bytes in blocks, as ReadBlocks() does.
  template <typename Request, typename Response, typename Method, typename Read>
  absl::StatusOr<Response> Upload(Method method, Read read) {
    grpc::ClientContext context;
    Authorize(context);
    Response response;
    const auto writer = (stub_.*method)(&context, &response);
    absl::Status status = read([&writer](absl::string_view block) {
      Request part;
      part.set_bytes(block.data(), block.size());
      return writer->Write(part);
    });
    if (!status.ok()) context.TryCancel();
    writer->WritesDone();
    status.Update(StatusOf(writer->Finish()));
    HONE_RETURN_IF_ERROR(status);
    return response;
  }

  void Cancel() {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
    if (open_stream_ != nullptr) open_stream_->TryCancel();
  }

 private:
  void Authorize(grpc::ClientContext& context) const {
    if (!token_.empty()) context.AddMetadata("authorization", "Bearer " + token_);
  }

  void SetOpenStream(grpc::ClientContext* context) {
    const std::lock_guard lock(mutex_);
    open_stream_ = context;
    if (cancelled_ && context != nullptr) context->TryCancel();
  }

  // Codes that gRPC itself raises come with messages that say nothing of the daemon.
  absl::Status StatusOf(const grpc::Status& status) const {
    const auto code = static_cast<absl::StatusCode>(status.error_code());
    switch (code) {
      case absl::StatusCode::kUnavailable:
        return {code, absl::StrCat("lost honed at ", address_, " (", status.error_message(),
                                   "); finished trials are kept, so start it and try again")};
      case absl::StatusCode::kUnimplemented:
        return {code,
                absl::StrCat("the server at ", address_,
                             " does not know this call; check the address, or upgrade honed")};
      case absl::StatusCode::kDeadlineExceeded:
        return {code, absl::StrCat("honed at ", address_, " gave no answer in ",
                                   absl::FormatDuration(deadline_), "; see its log")};
      default:
        return {code, status.error_message()};
    }
  }

  const std::string address_;
  const std::string token_;
  const bool may_bring_code_;
  const absl::Duration deadline_;
  Stub stub_;
  std::mutex mutex_;
  grpc::ClientContext* open_stream_ = nullptr;
  bool cancelled_ = false;
};

std::string NamedServer(const std::string& given) {
  return given.empty() ? Variable("HONE_SERVER") : given;
}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Over(Descriptor socket, std::string address,
                                                             const Credentials& credentials,
                                                             const Patience& patience) {
  HONE_RETURN_IF_ERROR(StartGrpc());
  const auto transport =
      grpc::CreateCustomInsecureChannelFromFd("honed", socket.Release(), ChannelArguments());
  return std::unique_ptr<Connection>(new Connection(std::make_unique<Channel>(
      std::move(address), credentials.token, true, patience.for_answer, transport)));
}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(const std::string& address,
                                                             const Credentials& credentials,
                                                             const Patience& patience) {
  if (address.empty()) {
    HONE_ASSIGN_OR_RETURN(
        LocalSocket local,
        ConnectToLocalDaemon(patience.retries ? patience.for_connection : absl::ZeroDuration()));
    return Over(std::move(local.descriptor), std::move(local.address), credentials, patience);
  }
  HONE_RETURN_IF_ERROR(CheckAddress("server", address, /*to_listen=*/false));
  const std::optional<std::string> socket = SocketPath(address);
  const bool tls = !socket && !credentials.authorities.empty();
  const bool is_trusted = tls || IsLocal(address) || credentials.insecure;
  if (!credentials.token.empty() && !is_trusted) {
    return InvalidArgument(
        "the token would cross the network unencrypted; give --tls-ca, or accept "
        "the risk with --insecure");
  }
  if (socket && access(socket->c_str(), W_OK) != 0 && errno == EACCES) return Forbidden(address);
  HONE_RETURN_IF_ERROR(StartGrpc());
  const auto transport = grpc::CreateCustomChannel(
      address, tls ? TlsOf(credentials) : grpc::InsecureChannelCredentials(), ChannelArguments());
  auto channel = std::make_unique<Channel>(address, credentials.token, is_trusted,
                                           patience.for_answer, transport);
  if (AwaitConnection(*transport, patience)) {
    return std::unique_ptr<Connection>(new Connection(std::move(channel)));
  }
  const std::string reason = socket ? "" : channel->WhyNotConnected();
  if (socket || absl::StrContains(reason, "Failed to connect to remote host") ||
      absl::StrContains(reason, "DNS resolution") || absl::StrContains(reason, "Deadline")) {
    return absl::UnavailableError(absl::StrCat("no daemon answers at ", address));
  }
  return absl::UnauthenticatedError(absl::StrCat(
      "cannot agree on a connection with ", address, " (", reason, "); ",
      tls ? "check --tls-ca, the name in honed's certificate, and whether it wants --tls-cert"
          : "if honed serves TLS, give --tls-ca"));
}

Connection::Connection(std::unique_ptr<Channel> channel) : channel_(std::move(channel)) {}

Connection::~Connection() = default;

absl::Status Connection::Tune(const v1::TuneRequest& request,
                              const std::function<void(const v1::TuneResponse&)>& on_response) {
  return channel_->Stream(&Stub::Tune, request, on_response);
}

absl::Status Connection::Bench(const v1::BenchRequest& request,
                               const std::function<void(const v1::BenchResponse&)>& on_response) {
  return channel_->Stream(&Stub::Bench, request, on_response);
}

absl::StatusOr<v1::BuildResponse> Connection::Build(const v1::BuildRequest& request) {
  HONE_RETURN_IF_ERROR(channel_->CheckMayBringCode());
  v1::BuildResponse last;
  absl::Status held_back;
  const std::function on_response = [&](const v1::BuildResponse& response) {
    last = response;
    if (response.progress().state() != v1::JOB_STATE_WAITING) return;
    held_back = absl::FailedPreconditionError(response.progress().detail());
    Cancel();
  };
  const absl::Status status =
      channel_->Stream(&Stub::Build, request, on_response, /*has_deadline=*/true);
  HONE_RETURN_IF_ERROR(held_back.ok() ? status : held_back);
  return last;
}

absl::StatusOr<v1::Kernel> Connection::SendKernel(const user::Kernel& kernel) {
  const auto read = [&kernel](absl::FunctionRef<bool(absl::string_view)> take) {
    constexpr int kBlockBytes = 512 << 10;
    BlockSink sink(take);
    google::protobuf::io::CopyingOutputStreamAdaptor stream(&sink, kBlockBytes);
    // If the daemon stops reading, the call's status says why.
    if (kernel.SerializeToZeroCopyStream(&stream)) stream.Flush();
    return absl::OkStatus();
  };
  HONE_ASSIGN_OR_RETURN(
      const auto response,
      (channel_->Upload<v1::SendKernelRequest, v1::SendKernelResponse>(&Stub::SendKernel, read)));
  return response.kernel();
}

void Connection::Cancel() { channel_->Cancel(); }

absl::StatusOr<std::vector<v1::Choice>> Connection::Lookup(const v1::LookupRequest& request) {
  std::vector<v1::Choice> choices;
  const bool fits = request.problems_size() <= kProblemsPerLookup;
  v1::LookupRequest part = fits ? v1::LookupRequest() : request;
  for (int first = 0; first < request.problems_size(); first += kProblemsPerLookup) {
    const int end = std::min(first + kProblemsPerLookup, request.problems_size());
    if (!fits) {
      part.mutable_problems()->Assign(request.problems().begin() + first,
                                      request.problems().begin() + end);
    }
    HONE_ASSIGN_OR_RETURN(v1::LookupResponse response,
                          channel_->Call(&Stub::Lookup, fits ? request : part));
    if (response.choices_size() != end - first) {
      return absl::InternalError("the daemon did not answer every problem of a look-up");
    }
    std::ranges::move(*response.mutable_choices(), std::back_inserter(choices));
  }
  return choices;
}

absl::StatusOr<std::string> Connection::FetchBinary(const std::string& hash) {
  HONE_RETURN_IF_ERROR(channel_->CheckMayBringCode());
  v1::FetchBinaryRequest request;
  request.set_hash(hash);
  HONE_ASSIGN_OR_RETURN(const auto response, channel_->Call(&Stub::FetchBinary, request));
  if (Sha256Hex(response.binary()) != hash) {
    return absl::DataLossError(absl::StrCat("binary ", hash, " arrived damaged; try again"));
  }
  return response.binary();
}

absl::StatusOr<v1::Plan> Connection::FetchPlan(const std::string& hash) {
  HONE_RETURN_IF_ERROR(channel_->CheckMayBringCode());
  v1::FetchPlanRequest request;
  request.set_hash(hash);
  HONE_ASSIGN_OR_RETURN(const auto response, channel_->Call(&Stub::FetchPlan, request));
  return response.plan();
}

absl::StatusOr<std::vector<v1::Device>> Connection::ListDevices() {
  HONE_ASSIGN_OR_RETURN(const auto response, ListDevices(/*with_fleet=*/false));
  return std::vector<v1::Device>(response.devices().begin(), response.devices().end());
}

absl::StatusOr<v1::ListDevicesResponse> Connection::ListDevices(bool with_fleet) {
  v1::ListDevicesRequest request;
  request.set_fleet(with_fleet);
  return channel_->Call(&Stub::ListDevices, request);
}

absl::StatusOr<std::vector<v1::Choice>> Connection::ListChoices(const std::string& device) {
  v1::ListChoicesRequest request;
  request.set_device(device);
  return channel_->AllPages(&Stub::ListChoices, request, &v1::ListChoicesResponse::choices);
}

absl::StatusOr<std::vector<v1::Trial>> Connection::ListTrials(const v1::Problem& problem,
                                                              const std::string& device) {
  v1::ListTrialsRequest request;
  *request.mutable_problem() = problem;
  request.set_device(device);
  return channel_->AllPages(&Stub::ListTrials, request, &v1::ListTrialsResponse::trials);
}

absl::StatusOr<std::vector<v1::Job>> Connection::ListJobs() {
  return channel_->AllPages(&Stub::ListJobs, v1::ListJobsRequest(), &v1::ListJobsResponse::jobs);
}

absl::StatusOr<v1::ListChoicesResponse> Connection::PageOfChoices(
    const v1::ListChoicesRequest& request) {
  return channel_->Call(&Stub::ListChoices, request);
}

absl::StatusOr<v1::Job> Connection::CancelJob(int64_t id) {
  v1::CancelJobRequest request;
  request.set_id(id);
  HONE_ASSIGN_OR_RETURN(const auto response, channel_->Call(&Stub::CancelJob, request));
  return response.job();
}

absl::Status Connection::Backup(const std::filesystem::path& file) {
  HONE_RETURN_IF_ERROR(channel_->CheckMayBringCode());
  HONE_ASSIGN_OR_RETURN(TemporaryFile partial, TemporaryFile::Create(file));
  absl::Status written;
  const std::function append = [&](const v1::BackupResponse& part) {
    written.Update(partial.Append(part.bytes()));
    if (!written.ok()) Cancel();
  };
  const absl::Status received = channel_->Stream(&Stub::Backup, v1::BackupRequest(), append);
  HONE_RETURN_IF_ERROR(written);
  HONE_RETURN_IF_ERROR(received);
  return partial.RenameTo(file);
}

absl::StatusOr<v1::RestoreResponse> Connection::Restore(const std::filesystem::path& file) {
  return channel_->Upload<v1::RestoreRequest, v1::RestoreResponse>(
      &Stub::Restore, std::bind_front(ReadBlocks, file));
}

absl::StatusOr<v1::ImportResponse> Connection::Import(const std::filesystem::path& bundle) {
  return channel_->Upload<v1::ImportRequest, v1::ImportResponse>(
      &Stub::Import, std::bind_front(ReadBlocks, bundle));
}

absl::StatusOr<v1::Choice> Connection::Pin(const v1::PinRequest& request) {
  HONE_ASSIGN_OR_RETURN(const auto response, channel_->Call(&Stub::Pin, request));
  return response.choice();
}

absl::StatusOr<v1::Choice> Connection::Revoke(const v1::RevokeRequest& request) {
  HONE_ASSIGN_OR_RETURN(const auto response, channel_->Call(&Stub::Revoke, request));
  return response.choice();
}

absl::StatusOr<v1::CheckStoreResponse> Connection::CheckStore() {
  return channel_->Call(&Stub::CheckStore, v1::CheckStoreRequest(), absl::InfiniteDuration());
}

}  // namespace hone
