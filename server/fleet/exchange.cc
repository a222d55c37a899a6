#include "server/fleet/exchange.h"

#include <algorithm>
#include <random>

#include "absl/strings/numbers.h"
#include "server/fleet/subjects.h"
#include "server/telemetry/log.h"
#include "support/pause.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr absl::Duration kSendingPoll = absl::Milliseconds(100);
constexpr absl::Duration kRetryTime = absl::Milliseconds(500);
constexpr absl::Duration kFetchTime = absl::Seconds(2);
constexpr int kRecordsAtOnce = 256;

// The database's marks: which stream it has read, as which reader, and how far.
constexpr const char* kStreamMark = "results stream";
constexpr const char* kReaderMark = "results reader";
constexpr const char* kPlaceMark = "results read";

void WarnOfChange(const absl::Status& status, absl::Status& told, absl::string_view what) {
  if (std::exchange(told, status) != status && !status.ok())
    Log(LogLevel::kWarning, "cannot ", what, " results for now: ", status.message());
}

}  // namespace

std::string RandomToken() {
  std::random_device device;
  return subjects::Token(absl::StrCat(device(), " ", device(), " ", device(), " ", device()));
}

Exchange::Exchange(const Link& link, const Devices& devices, Ledger& ledger, Database& database,
                   Metrics& metrics)
    : link_(link), reader_(HONE_VERSION), ledger_(ledger), database_(database), metrics_(metrics) {
  for (const v1::Device& device : devices.all())
    absl::StrAppend(&reader_, " ", KeyOf(device.device_class()));
  ShowReadings();
  sender_ = std::jthread([this](const std::stop_token& stop) { KeepSending(stop); });
  receiver_ = std::jthread([this](const std::stop_token& stop) { KeepReceiving(stop); });
}

void Exchange::Stop() {
  receiver_.request_stop();
  sender_.request_stop();
  sender_.join();
}

void Exchange::KeepSending(const std::stop_token& stop) {
  absl::Status told;
  for (ElapsedTime since_readings; Pause(stop, told.ok() ? kSendingPoll : kRetryTime);) {
    WarnOfChange(Send(), told, "send");
    if (since_readings.Read() < kRetryTime) continue;
    ShowReadings();
    since_readings = {};
  }
}

absl::Status Exchange::Send() {
  HONE_RETURN_IF_ERROR(ledger_.NoteOwnChanges());
  const std::shared_ptr<Broker> broker = link_.broker();
  if (broker == nullptr) return absl::OkStatus();
  HONE_ASSIGN_OR_RETURN(const std::vector<UnsentPage> pages, database_.UnsentPages(kRecordsAtOnce));
  for (const UnsentPage& unsent : pages) {
    fleet::Page page;
    page.ParseFromString(unsent.message);
    const std::string problem =
        subjects::Token(unsent.problem.device_class + " " + unsent.problem.message);
    const absl::Status status = broker->Store(subjects::Of(subjects::kResults, problem, link_.id()),
                                              page.record().SerializeAsString(), false);
    if (absl::IsOutOfRange(status)) {
      Log(LogLevel::kError, "the record of ",
          ToString(ProblemFromProto(page.record().problem()).value_or(Problem())),
          " is larger than the broker's max_payload");
    } else {
      HONE_RETURN_IF_ERROR(status);
      metrics_.Count(RecordEvent::kSent);
    }
    HONE_RETURN_IF_ERROR(database_.MarkSent(unsent));
  }
  return absl::OkStatus();
}

void Exchange::ShowReadings() {
  const std::shared_ptr<Broker> broker = link_.broker();
  const LedgerCounts counts = database_.CountLedger().value_or(LedgerCounts());
  const auto [sent, received] =
      broker == nullptr ? std::pair<int64_t, int64_t>() : broker->TakeMessageCounts();
  metrics_.SetFleet(
      {broker != nullptr && !link_.away(), counts.unsent, counts.unsettled, sent, received});
}

void Exchange::KeepReceiving(const std::stop_token& stop) {
  absl::Status told;
  do {
    const std::shared_ptr<Broker> broker = link_.broker();
    if (broker == nullptr) continue;
    const absl::Status status = Receive(broker, stop);
    if (!broker->closed()) WarnOfChange(status, told, "receive");
  } while (Pause(stop, told.ok() ? kSendingPoll : kRetryTime));
}

// The last sequence number that need not be read again.
absl::StatusOr<uint64_t> Exchange::PlaceIn(Broker& broker) {
  absl::StatusOr<std::string> stream = broker.Last(subjects::kResultsStream, subjects::kResultsId);
  if (absl::IsNotFound(stream.status())) {
    broker.Store(subjects::kResultsId, RandomToken(), true).IgnoreError();  // Another may be first.
    stream = broker.Last(subjects::kResultsStream, subjects::kResultsId);
  }
  HONE_RETURN_IF_ERROR(stream.status());
  HONE_ASSIGN_OR_RETURN(const uint64_t last, broker.LastSequence(subjects::kResultsStream));
  HONE_ASSIGN_OR_RETURN(const std::string known_stream, database_.Mark(kStreamMark));
  HONE_ASSIGN_OR_RETURN(const std::string known_reader, database_.Mark(kReaderMark));
  HONE_ASSIGN_OR_RETURN(const std::string known_place, database_.Mark(kPlaceMark));
  uint64_t place = 0;
  const bool is_whole =
      *stream == known_stream && absl::SimpleAtoi(known_place, &place) && place <= last;
  if (is_whole && known_reader == reader_) return place;
  if (!is_whole && !known_stream.empty())
    Log(LogLevel::kWarning,
        "the broker has lost results, so this node sends all that it knows again");
  // Even with no stream known, results may have gone to one that was lost before it could be read.
  if (!is_whole) HONE_RETURN_IF_ERROR(database_.MarkAllUnsent());
  HONE_RETURN_IF_ERROR(database_.SetMark(kPlaceMark, "0"));
  HONE_RETURN_IF_ERROR(database_.SetMark(kStreamMark, *stream));
  HONE_RETURN_IF_ERROR(database_.SetMark(kReaderMark, reader_));
  return 0;
}

// A consumer of its own for each connection, from the database's place. So a database that was
// copied or rolled back still gets all that it lacks.
absl::Status Exchange::Receive(const std::shared_ptr<Broker>& broker, const std::stop_token& stop) {
  HONE_ASSIGN_OR_RETURN(uint64_t place, PlaceIn(*broker));
  const ConsumerSpec spec = {subjects::kResultsStream,
                             RandomToken(),
                             subjects::Of(subjects::kResults, "*", "*"),
                             link_.beat(),
                             place,
                             true};
  HONE_ASSIGN_OR_RETURN(Broker::Subscription results, broker->Pull(spec));
  absl::Status told;
  int64_t following = 0;
  for (ElapsedTime since_mark; !stop.stop_requested() && !broker->closed();) {
    // A fetch of more than there are would wait for its whole time.
    const auto deliveries = results.Fetch(
        static_cast<int>(std::clamp<int64_t>(following, 1, kRecordsAtOnce)), kFetchTime);
    if (!deliveries.ok()) Pause(stop, kRetryTime);
    following = 0;
    for (const Delivery& delivery : deliveries.value_or(std::vector<Delivery>())) {
      following = delivery.following;
      const absl::Status status = Take(delivery);
      WarnOfChange(status, told, "store");
      if (status.ok())
        broker->Acknowledge(delivery, false).IgnoreError();  // It comes again otherwise.
    }
    if (since_mark.Read() < link_.beat()) continue;
    since_mark = {};
    const uint64_t acknowledged = broker->AcknowledgedUpTo(spec).value_or(0);
    if (acknowledged > place && database_.SetMark(kPlaceMark, absl::StrCat(acknowledged)).ok())
      place = acknowledged;
  }
  return absl::OkStatus();
}

absl::Status Exchange::Take(const Delivery& delivery) {
  fleet::Record record;
  const absl::Status status = record.ParseFromString(delivery.bytes)
                                  ? ledger_.Merge(record)
                                  : InvalidArgument("it is no record");
  if (absl::IsInvalidArgument(status)) {
    Log(LogLevel::kWarning, "leaving out the result ", delivery.subject, ": ", status.message());
    metrics_.Count(RecordEvent::kUnreadable);
    return absl::OkStatus();
  }
  if (status.ok()) metrics_.Count(RecordEvent::kReceived);
  return status;
}

}  // namespace hone
