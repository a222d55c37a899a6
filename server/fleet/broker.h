// One connection to NATS, with statuses.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/fleet/settings.h"

namespace hone {

struct Delivery {
  std::string subject;
  std::string bytes;
  std::string receipt;     // For Acknowledge() and Extend(), on any connection.
  int64_t deliveries = 0;  // This one included.
  int64_t following = 0;   // Messages that wait behind it.
};

struct ConsumerSpec {
  const char* stream;
  std::string name;
  std::string filter;
  absl::Duration ack_wait;
  uint64_t after = 0;        // The sequence number that it starts behind.
  bool is_personal = false;  // It is dropped some time after its last use.
};

// Thread-safe. It never reconnects: once closed() it is of no more use. It also closes itself on
// finding that a stream or a consumer is gone, since the next connection makes them anew.
class Broker : public std::enable_shared_from_this<Broker> {
 public:
  // For one thread.
  class Subscription {
   public:
    struct State;
    explicit Subscription(std::shared_ptr<State> state) : state_(std::move(state)) {}

    bool IsOn(const std::shared_ptr<Broker>& broker) const;
    // Of a subject. It does not wait.
    std::optional<std::string> Next();
    // Of a consumer. Nothing, if nothing comes in time.
    absl::StatusOr<std::vector<Delivery>> Fetch(int most, absl::Duration timeout);

   private:
    std::shared_ptr<State> state_;
  };

  // Whether the files can be read and used.
  static absl::Status Check(const FleetSettings& settings);
  // Makes the streams and the bucket, where they are absent.
  static absl::StatusOr<std::shared_ptr<Broker>> Connect(const FleetSettings& settings);
  ~Broker();

  void Close();
  bool closed() const;
  // Those that were sent and received since the last call.
  std::pair<int64_t, int64_t> TakeMessageCounts();

  // To whoever listens now.
  void Send(const std::string& subject, absl::string_view bytes);
  absl::StatusOr<Subscription> Subscribe(const std::string& subject);

  // Returns once a stream holds it. With `only_first`, ALREADY_EXISTS if its subject has a message.
  absl::Status Store(const std::string& subject, absl::string_view bytes, bool only_first);
  absl::StatusOr<std::string> Last(const char* stream, const std::string& subject);
  absl::Status Purge(const char* stream, const std::string& subject);
  absl::StatusOr<uint64_t> LastSequence(const char* stream);

  // Makes the consumer, if it is absent.
  absl::StatusOr<Subscription> Pull(const ConsumerSpec& spec);
  // Every message up to this sequence number has been acknowledged.
  absl::StatusOr<uint64_t> AcknowledgedUpTo(const ConsumerSpec& spec);
  // Whether the subject's message is known to be acknowledged. A clustered work queue can fail to
  // drop such a message (NATS 2.9.10 does under load), and then never delivers it again.
  bool HoldsSpent(const char* stream, const std::string& consumer, const std::string& subject);

  absl::Status Acknowledge(const Delivery& delivery, bool awaits_answer);
  void Extend(const Delivery& delivery);

  // The bucket of nodes, whose keys expire. Empty bytes remove one. Call it regularly: it also
  // frees the subscriptions that have ended.
  absl::Status Announce(const std::string& key, absl::string_view bytes);
  absl::StatusOr<std::vector<std::pair<std::string, std::string>>> Announcements();

 private:
  struct State;
  Broker();

  absl::Status SetUp(absl::Duration patience);
  absl::Status Checked(int status, int error);

  const std::unique_ptr<State> state_;
};

}  // namespace hone
