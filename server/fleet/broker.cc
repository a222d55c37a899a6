#include "server/fleet/broker.h"

#include <nats/nats.h>

#include <algorithm>
#include <atomic>

#include <mutex>
#include <span>
#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "server/fleet/subjects.h"
#include "support/files.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr int64_t kTimeoutMs = 2000;
constexpr int64_t kPingMs = 5000;
constexpr int kReplicas = 3;
constexpr int64_t kMaxPullers = 1 << 16;
constexpr int64_t kMaxSecretBytes = 1 << 16;
constexpr int64_t kMaxAuthoritiesBytes = 1 << 24;
constexpr absl::Duration kUnusedConsumerTime = absl::Minutes(5);

// Owns what a function of the library returns through its first argument.
template <typename T, void (*destroy)(T*)>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { destroy(pointer_); }

  T** out() { return &pointer_; }
  T* get() const { return pointer_; }
  T* operator->() const { return pointer_; }

 private:
  T* pointer_ = nullptr;
};

using Options = Owned<natsOptions, natsOptions_Destroy>;
using Message = Owned<natsMsg, natsMsg_Destroy>;

// Subscriptions that have ended. Before 3.6.1, the library's reading thread may still hold one, and
// does not count that reference. So they are freed only once it has read a later reply, or stopped.
class Retired {
 public:
  void Add(std::shared_ptr<void> subscription) {
    const std::lock_guard lock(mutex_);
    list_.push_back(std::move(subscription));
  }

  // `ask` succeeds only with a reply.
  template <typename Ask>
  natsStatus FreeAfter(Ask ask) {
    std::unique_lock lock(mutex_);
    auto earlier = std::exchange(list_, {});
    lock.unlock();
    const natsStatus status = ask();
    if (status != NATS_OK)
      for (std::shared_ptr<void>& each : earlier) Add(std::move(each));
    return status;
  }

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<void>> list_;
};

absl::Status StatusOf(natsStatus status) {
  if (status == NATS_OK) return absl::OkStatus();
  natsStatus last = NATS_OK;
  const char* const detail = nats_GetLastError(&last);
  absl::string_view text =
      last == status && detail != nullptr && *detail != 0 ? detail : natsStatus_GetText(status);
  // The library starts with its own file and line.
  if (text.front() == '(') text.remove_prefix(std::min(text.find("): ") + 3, text.size()));
  const absl::StatusCode code = status == NATS_MAX_PAYLOAD ? absl::StatusCode::kOutOfRange
                                : status == NATS_NOT_FOUND ? absl::StatusCode::kNotFound
                                                           : absl::StatusCode::kUnavailable;
  return {code, OneLine(text)};
}

std::string BytesOf(const natsMsg* message) {
  return {natsMsg_GetData(message), natsMsg_GetData(message) + natsMsg_GetDataLength(message)};
}

absl::Status SetPassword(const std::string& path, natsOptions* options) {
  HONE_ASSIGN_OR_RETURN(const std::string file, ReadFile(path, kMaxSecretBytes));
  const std::string line(absl::StripAsciiWhitespace(absl::StripPrefix(file, "\xef\xbb\xbf")));
  if (line.empty() || line != OneLine(line))
    return InvalidArgument("it needs one line, TOKEN or USER:PASSWORD");
  const size_t colon = line.find(':');
  if (colon == std::string::npos) return StatusOf(natsOptions_SetToken(options, line.c_str()));
  return StatusOf(natsOptions_SetUserInfo(options, line.substr(0, colon).c_str(),
                                          line.substr(colon + 1).c_str()));
}

absl::Status SetSecrets(const FleetSettings& settings, natsOptions* options) {
  const auto flagged = [](const char* flag, const absl::Status& status) {
    return status.ok() ? status : InvalidArgument(flag, ": ", status.message());
  };
  if (!settings.authorities.empty()) {
    natsOptions_SetSecure(options, true);
    HONE_RETURN_IF_ERROR(
        flagged("--fleet-ca", ReadFile(settings.authorities, kMaxAuthoritiesBytes).status()));
    HONE_RETURN_IF_ERROR(flagged("--fleet-ca", StatusOf(natsOptions_LoadCATrustedCertificates(
                                                   options, settings.authorities.c_str()))));
  }
  if (!settings.certificate.empty()) {
    HONE_RETURN_IF_ERROR(
        flagged("--fleet-cert", StatusOf(natsOptions_LoadCertificatesChain(
                                    options, settings.certificate.c_str(), settings.key.c_str()))));
  }
  if (!settings.credentials.empty()) {
    HONE_RETURN_IF_ERROR(
        flagged("--fleet-credentials", ReadFile(settings.credentials, kMaxSecretBytes).status()));
    natsOptions_SetUserCredentialsFromFiles(options, settings.credentials.c_str(), nullptr);
  }
  return settings.password.empty()
             ? absl::OkStatus()
             : flagged("--fleet-password", SetPassword(settings.password, options));
}

absl::Status MakeOptions(const FleetSettings& settings, Options& options) {
  HONE_RETURN_IF_ERROR(StatusOf(natsOptions_Create(options.out())));
  std::vector<const char*> urls;
  for (const std::string& url : settings.urls) urls.push_back(url.c_str());
  natsOptions_SetServers(options.get(), urls.data(), static_cast<int>(urls.size()));
  natsOptions_SetName(options.get(), ("honed " + settings.name).c_str());
  natsOptions_SetAllowReconnect(options.get(), false);
  natsOptions_SetIgnoreDiscoveredServers(options.get(), true);
  natsOptions_SetTimeout(options.get(), kTimeoutMs);
  natsOptions_SetWriteDeadline(options.get(), kPingMs);
  natsOptions_SetPingInterval(options.get(), kPingMs);
  // The usual handler prints to standard error. What fails also shows in its call's result.
  natsOptions_SetErrorHandler(
      options.get(), [](natsConnection*, natsSubscription*, natsStatus, void*) {}, nullptr);
  return SetSecrets(settings, options.get());
}

// Each subject keeps one message: a queue its first, and the other stream its last.
absl::Status AddStream(jsCtx* context, const char* name, const char* root, bool is_queue) {
  Owned<jsStreamInfo, jsStreamInfo_Destroy> known;
  if (const natsStatus status = js_GetStreamInfo(known.out(), context, name, nullptr, nullptr);
      status != NATS_NOT_FOUND)
    return StatusOf(status);
  const std::string wildcard = absl::StrCat(root, ".>");
  const char* subject = wildcard.c_str();
  jsStreamConfig config;
  jsStreamConfig_Init(&config);
  config.Name = name;
  config.Subjects = &subject;
  config.SubjectsLen = 1;
  config.MaxMsgsPerSubject = 1;
  if (is_queue) config.Retention = js_WorkQueuePolicy;
  config.Replicas = kReplicas;
  jsErrCode error{};
  const natsStatus status = js_AddStream(nullptr, context, &config, nullptr, &error);
  if (error != JSStreamReplicasNotSupportedErr) return StatusOf(status);
  config.Replicas = 1;  // The server stands alone.
  return StatusOf(js_AddStream(nullptr, context, &config, nullptr, nullptr));
}

}  // namespace

struct Broker::State {
  Owned<natsConnection, natsConnection_Destroy> connection;
  Owned<jsCtx, jsCtx_Destroy> context;
  Owned<kvStore, kvStore_Destroy> nodes;
  Retired retired;
  std::atomic<uint64_t> sent = 0;
  std::atomic<uint64_t> received = 0;
};

struct Broker::Subscription::State {
  using Handle = Owned<natsSubscription, natsSubscription_Destroy>;

  ~State() {
    natsSubscription_Unsubscribe(subscription->get());
    broker->state_->retired.Add(std::move(subscription));
  }

  std::shared_ptr<Broker> broker;
  std::shared_ptr<Handle> subscription = std::make_shared<Handle>();
};

Broker::Broker() : state_(std::make_unique<State>()) {}
Broker::~Broker() { Close(); }  // That stops the reading thread.

absl::Status Broker::Check(const FleetSettings& settings) {
  Options options;
  return MakeOptions(settings, options);
}

absl::StatusOr<std::shared_ptr<Broker>> Broker::Connect(const FleetSettings& settings) {
  Options options;
  HONE_RETURN_IF_ERROR(MakeOptions(settings, options));
  std::shared_ptr<Broker> broker(new Broker);
  const natsStatus status = natsConnection_Connect(broker->state_->connection.out(), options.get());
  if (status == NATS_CONNECTION_AUTH_FAILED)
    return WithContext(StatusOf(status),
                       "it refuses this node's password, credentials or certificate");
  HONE_RETURN_IF_ERROR(StatusOf(status));
  HONE_RETURN_IF_ERROR(
      WithContext(broker->SetUp(settings.patience), "its JetStream is off, or has no leader yet"));
  return broker;
}

absl::Status Broker::SetUp(absl::Duration patience) {
  jsOptions options;
  jsOptions_Init(&options);
  options.Wait = kTimeoutMs;
  HONE_RETURN_IF_ERROR(StatusOf(
      natsConnection_JetStream(state_->context.out(), state_->connection.get(), &options)));
  jsCtx* const context = state_->context.get();
  HONE_RETURN_IF_ERROR(AddStream(context, subjects::kJobsStream, subjects::kJobs, true));
  HONE_RETURN_IF_ERROR(AddStream(context, subjects::kResultsStream, subjects::kResults, false));
  if (const natsStatus status = js_KeyValue(state_->nodes.out(), context, subjects::kNodesBucket);
      status != NATS_NOT_FOUND)
    return StatusOf(status);
  Owned<jsStreamInfo, jsStreamInfo_Destroy> jobs;
  HONE_RETURN_IF_ERROR(
      StatusOf(js_GetStreamInfo(jobs.out(), context, subjects::kJobsStream, nullptr, nullptr)));
  kvConfig config;
  kvConfig_Init(&config);
  config.Bucket = subjects::kNodesBucket;
  config.TTL = absl::ToInt64Nanoseconds(patience);
  config.Replicas = static_cast<int>(jobs->Config->Replicas);
  return StatusOf(js_CreateKeyValue(state_->nodes.out(), context, &config));
}

absl::Status Broker::Checked(int status, int error) {
  const absl::Status result = StatusOf(static_cast<natsStatus>(status));
  if (error == JSStreamNotFoundErr || error == JSConsumerNotFoundErr) Close();
  return result;
}

void Broker::Close() { natsConnection_Close(state_->connection.get()); }

bool Broker::closed() const { return natsConnection_IsClosed(state_->connection.get()); }

std::pair<int64_t, int64_t> Broker::TakeMessageCounts() {
  Owned<natsStatistics, natsStatistics_Destroy> statistics;
  uint64_t sent = state_->sent;
  uint64_t received = state_->received;
  if (natsStatistics_Create(statistics.out()) == NATS_OK &&
      natsConnection_GetStats(state_->connection.get(), statistics.get()) == NATS_OK)
    natsStatistics_GetCounts(statistics.get(), &received, nullptr, &sent, nullptr, nullptr);
  return {sent - state_->sent.exchange(sent), received - state_->received.exchange(received)};
}

void Broker::Send(const std::string& subject, absl::string_view bytes) {
  natsConnection_Publish(state_->connection.get(), subject.c_str(), bytes.data(),
                         static_cast<int>(bytes.size()));
}

absl::StatusOr<Broker::Subscription> Broker::Subscribe(const std::string& subject) {
  auto state = std::make_shared<Subscription::State>(shared_from_this());
  HONE_RETURN_IF_ERROR(StatusOf(natsConnection_SubscribeSync(
      state->subscription->out(), state_->connection.get(), subject.c_str())));
  return Subscription(std::move(state));
}

absl::Status Broker::Store(const std::string& subject, absl::string_view bytes, bool only_first) {
  jsPubOptions options;
  jsPubOptions_Init(&options);
  options.ExpectNoMessage = only_first;
  jsErrCode error{};
  const natsStatus status =
      js_Publish(nullptr, state_->context.get(), subject.c_str(), bytes.data(),
                 static_cast<int>(bytes.size()), &options, &error);
  return error == JSStreamWrongLastSequenceErr ? absl::AlreadyExistsError(subject)
                                               : StatusOf(status);
}

absl::StatusOr<std::string> Broker::Last(const char* stream, const std::string& subject) {
  Message message;
  jsErrCode error{};
  const natsStatus status =
      js_GetLastMsg(message.out(), state_->context.get(), stream, subject.c_str(), nullptr, &error);
  HONE_RETURN_IF_ERROR(Checked(status, error));
  return BytesOf(message.get());
}

absl::Status Broker::Purge(const char* stream, const std::string& subject) {
  Message message;
  HONE_RETURN_IF_ERROR(StatusOf(js_GetLastMsg(message.out(), state_->context.get(), stream,
                                              subject.c_str(), nullptr, nullptr)));
  return StatusOf(js_DeleteMsg(state_->context.get(), stream, natsMsg_GetSequence(message.get()),
                               nullptr, nullptr));
}

absl::StatusOr<uint64_t> Broker::LastSequence(const char* stream) {
  Owned<jsStreamInfo, jsStreamInfo_Destroy> info;
  jsErrCode error{};
  const natsStatus status =
      js_GetStreamInfo(info.out(), state_->context.get(), stream, nullptr, &error);
  HONE_RETURN_IF_ERROR(Checked(status, error));
  return info->State.LastSeq;
}

absl::StatusOr<Broker::Subscription> Broker::Pull(const ConsumerSpec& spec) {
  jsCtx* const context = state_->context.get();
  jsConsumerConfig config;
  jsConsumerConfig_Init(&config);
  config.Durable = spec.name.c_str();
  config.FilterSubject = spec.filter.c_str();
  config.AckPolicy = js_AckExplicit;
  config.AckWait = absl::ToInt64Nanoseconds(spec.ack_wait);
  config.MaxAckPending = kMaxPullers;
  config.MaxWaiting = kMaxPullers;
  config.DeliverPolicy = spec.after == 0 ? js_DeliverAll : js_DeliverByStartSequence;
  if (spec.after > 0) config.OptStartSeq = spec.after + 1;
  if (spec.is_personal) config.InactiveThreshold = absl::ToInt64Nanoseconds(kUnusedConsumerTime);
  Owned<jsConsumerInfo, jsConsumerInfo_Destroy> known;
  jsErrCode error{};
  natsStatus status =
      js_GetConsumerInfo(known.out(), context, spec.stream, spec.name.c_str(), nullptr, &error);
  // Made apart and then bound, since a consumer that a subscription makes ends with it.
  if (error == JSConsumerNotFoundErr)
    status = js_AddConsumer(nullptr, context, spec.stream, &config, nullptr, &error);
  HONE_RETURN_IF_ERROR(Checked(status, status == NATS_OK ? 0 : error));

  jsSubOptions binding;
  jsSubOptions_Init(&binding);
  binding.Stream = spec.stream;
  binding.Consumer = spec.name.c_str();
  auto state = std::make_shared<Subscription::State>(shared_from_this());
  HONE_RETURN_IF_ERROR(
      StatusOf(js_PullSubscribe(state->subscription->out(), context, spec.filter.c_str(),
                                spec.name.c_str(), nullptr, &binding, nullptr)));
  return Subscription(std::move(state));
}

absl::StatusOr<uint64_t> Broker::AcknowledgedUpTo(const ConsumerSpec& spec) {
  Owned<jsConsumerInfo, jsConsumerInfo_Destroy> info;
  jsErrCode error{};
  const natsStatus status = js_GetConsumerInfo(info.out(), state_->context.get(), spec.stream,
                                               spec.name.c_str(), nullptr, &error);
  HONE_RETURN_IF_ERROR(Checked(status, error));
  return info->AckFloor.Stream;
}

bool Broker::HoldsSpent(const char* stream, const std::string& consumer,
                        const std::string& subject) {
  jsCtx* const context = state_->context.get();
  Owned<jsConsumerInfo, jsConsumerInfo_Destroy> info;
  Message message;
  return js_GetConsumerInfo(info.out(), context, stream, consumer.c_str(), nullptr, nullptr) ==
             NATS_OK &&
         js_GetLastMsg(message.out(), context, stream, subject.c_str(), nullptr, nullptr) ==
             NATS_OK &&
         natsMsg_GetSequence(message.get()) <= info->AckFloor.Stream;
}

// The library's own calls would use the connection that the message came on.
absl::Status Broker::Acknowledge(const Delivery& delivery, bool awaits_answer) {
  natsConnection* const connection = state_->connection.get();
  Message answer;
  return StatusOf(awaits_answer
                      ? natsConnection_RequestString(answer.out(), connection,
                                                     delivery.receipt.c_str(), "+ACK", kTimeoutMs)
                      : natsConnection_PublishString(connection, delivery.receipt.c_str(), "+ACK"));
}

void Broker::Extend(const Delivery& delivery) { Send(delivery.receipt, "+WPI"); }

absl::Status Broker::Announce(const std::string& key, absl::string_view bytes) {
  return StatusOf(state_->retired.FreeAfter([&] {
    return kvStore_Put(nullptr, state_->nodes.get(), key.c_str(), bytes.data(),
                       static_cast<int>(bytes.size()));
  }));
}

absl::StatusOr<std::vector<std::pair<std::string, std::string>>> Broker::Announcements() {
  const auto watcher = std::make_shared<Owned<kvWatcher, kvWatcher_Destroy>>();
  const absl::Cleanup retire = [&] {
    kvWatcher_Stop(watcher->get());
    state_->retired.Add(watcher);
  };
  HONE_RETURN_IF_ERROR(StatusOf(kvStore_WatchAll(watcher->out(), state_->nodes.get(), nullptr)));
  std::vector<std::pair<std::string, std::string>> all;
  while (true) {
    Owned<kvEntry, kvEntry_Destroy> entry;
    HONE_RETURN_IF_ERROR(StatusOf(kvWatcher_Next(entry.out(), watcher->get(), kTimeoutMs)));
    if (entry.get() == nullptr) return all;
    const auto* const value = static_cast<const char*>(kvEntry_Value(entry.get()));
    all.emplace_back(kvEntry_Key(entry.get()),
                     std::string(value, value + kvEntry_ValueLen(entry.get())));
  }
}

bool Broker::Subscription::IsOn(const std::shared_ptr<Broker>& broker) const {
  return state_->broker == broker;
}

std::optional<std::string> Broker::Subscription::Next() {
  Message message;
  if (natsSubscription_NextMsg(message.out(), state_->subscription->get(), 0) != NATS_OK)
    return std::nullopt;
  return BytesOf(message.get());
}

absl::StatusOr<std::vector<Delivery>> Broker::Subscription::Fetch(int most,
                                                                  absl::Duration timeout) {
  natsMsgList list = {};
  const absl::Cleanup destroy = [&list] { natsMsgList_Destroy(&list); };
  const natsStatus status = natsSubscription_Fetch(&list, state_->subscription->get(), most,
                                                   absl::ToInt64Milliseconds(timeout), nullptr);
  if (status != NATS_TIMEOUT) HONE_RETURN_IF_ERROR(StatusOf(status));
  std::vector<Delivery> deliveries;
  for (natsMsg* const message : std::span(list.Msgs, list.Count)) {
    Owned<jsMsgMetaData, jsMsgMetaData_Destroy> facts;
    if (natsMsg_GetMetaData(facts.out(), message) != NATS_OK) continue;
    deliveries.push_back({natsMsg_GetSubject(message), BytesOf(message), natsMsg_GetReply(message),
                          static_cast<int64_t>(facts->NumDelivered),
                          static_cast<int64_t>(facts->NumPending)});
  }
  return deliveries;
}

}  // namespace hone
