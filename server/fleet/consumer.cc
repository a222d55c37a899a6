#include "server/fleet/consumer.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "server/fleet/subjects.h"
#include "server/search/tune.h"
#include "server/subjects/product_subject.h"
#include "server/telemetry/log.h"
#include "support/pause.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr absl::Duration kPoll = absl::Milliseconds(20);
constexpr absl::Duration kRetryTime = absl::Milliseconds(250);
constexpr absl::Duration kMaxRetryTime = absl::Minutes(5);
constexpr absl::Duration kFetchTime = absl::Seconds(2);
constexpr absl::Duration kProgressTime = absl::Milliseconds(500);
// A device that is idle for longer than it takes to get the next ticket has a free moment.
constexpr int kPollsOfFreeMoment = 3;
// Each earlier one went to a node that died or fell silent.
constexpr int kMaxDeliveries = 4;
constexpr int kMaxUrgentTickets = 3;

fleet::News Ending(const absl::Status& status,
                   fleet::Refusal refusal = fleet::REFUSAL_UNSPECIFIED) {
  fleet::News news;
  news.mutable_failure()->set_code(status.raw_code());
  news.mutable_failure()->set_message(std::string(status.message()));
  news.set_refusal(refusal);
  return news;
}

fleet::News Busy(absl::string_view reason) {
  return Ending(absl::UnavailableError(reason), fleet::REFUSAL_BUSY);
}

// Whether every node would say the same.
bool IsVerdict(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsPermissionDenied(status) ||
         absl::IsCancelled(status) || absl::IsFailedPrecondition(status);
}

void Listen(const std::shared_ptr<Broker>& broker, const Delivery& delivery,
            std::optional<Broker::Subscription>& heard) {
  if (heard && heard->IsOn(broker)) return;
  if (auto subscription = broker->Subscribe(subjects::NewsOf(delivery.subject)); subscription.ok())
    heard = *std::move(subscription);
}

bool WasWithdrawn(Broker::Subscription& subscription) {
  while (const std::optional<std::string> bytes = subscription.Next()) {
    fleet::News news;
    if (news.ParseFromString(*bytes) && news.withdrawn()) return true;
  }
  return false;
}

}  // namespace

Consumer::Consumer(const v1::Device& device, const Link& link, const Devices& devices,
                   JobQueue& queue, Ledger& ledger, Metrics& metrics, const Limits& limits)
    : device_(device),
      link_(link),
      devices_(devices),
      queue_(queue),
      ledger_(ledger),
      metrics_(metrics),
      limits_(limits),
      verifier_([this](const std::stop_token& stop) { KeepVerifying(stop); }) {
  for (int i = 0; i <= kMaxUrgentTickets; ++i)
    pullers_.emplace_back([this, i](const std::stop_token& stop) { KeepPulling(i > 0, stop); });
}

void Consumer::Stop() {
  for (std::jthread& puller : pullers_) puller.request_stop();
  verifier_.request_stop();
  const std::lock_guard lock(ticket_mutex_);
}

void Consumer::KeepPulling(bool urgent, const std::stop_token& stop) {
  const LogField device("device", device_.id());
  const std::string queue = subjects::QueueOf(KeyOf(device_.device_class()), urgent);
  const ConsumerSpec spec = {subjects::kJobsStream, queue,
                             subjects::Of(subjects::kJobs, queue, "*"), link_.settings().patience};
  std::optional<Broker::Subscription> tickets;
  ElapsedTime since_check;
  absl::Duration rest;
  for (absl::Duration pause; Pause(stop, std::exchange(pause, kPoll));) {
    std::unique_lock asking =
        urgent ? std::unique_lock(urgent_mutex_) : std::unique_lock<std::mutex>();
    const std::shared_ptr<Broker> broker = link_.broker();
    const bool is_free = urgent || queue_.OwnJobs(device_.id()) <= (verifying_ ? 1 : 0);
    if (broker == nullptr || stop.stop_requested() || !is_free ||
        !devices_.FaultOf(device_).empty())
      continue;
    pause = kRetryTime;
    if (!tickets || !tickets->IsOn(broker)) {
      absl::StatusOr<Broker::Subscription> bound = broker->Pull(spec);
      if (!bound.ok()) continue;
      tickets = *std::move(bound);
    }
    // A fetch from a consumer that is gone only times out.
    if (since_check.Read() > link_.settings().patience && broker->AcknowledgedUpTo(spec).ok())
      since_check = {};
    const absl::StatusOr<std::vector<Delivery>> fetched =
        tickets->Fetch(1, urgent ? link_.beat() : kFetchTime);
    asking = {};
    if (fetched.ok()) pause = absl::ZeroDuration();
    if (!fetched.ok() || fetched->empty()) continue;
    const std::shared_lock lock(ticket_mutex_);
    const fleet::News ending = Serve(fetched->front(), stop);
    Tell(fetched->front(), ending);
    if (ending.refusal() != fleet::REFUSAL_UNSPECIFIED) metrics_.Count(TicketEvent::kRefused);
    // Else a node that cannot work would take most tickets, being the first to ask again.
    const bool rests =
        ending.refusal() == fleet::REFUSAL_BUSY || ending.refusal() == fleet::REFUSAL_FAILED;
    pause = rest =
        rests ? std::clamp(2 * rest, 2 * kRetryTime, std::max(link_.beat(), 2 * kRetryTime))
              : absl::ZeroDuration();
  }
}

fleet::News Consumer::Serve(const Delivery& delivery, const std::stop_token& stop) {
  fleet::Ticket ticket;
  if (!ticket.ParseFromString(delivery.bytes) || !ticket.job().has_problem()) {
    Log(LogLevel::kWarning, "dropping ", delivery.subject, ", which is no job");
    return Ending(absl::DataLossError("the ticket cannot be read"), fleet::REFUSAL_UNABLE);
  }
  if (delivery.deliveries > kMaxDeliveries) {
    const absl::Status status = absl::AbortedError(absl::StrCat(
        kMaxDeliveries, " nodes died or fell silent while they had this job; see their logs"));
    Log(LogLevel::kError, "abandoning ", delivery.subject, ": ", status.message());
    metrics_.Count(TicketEvent::kAbandoned);
    return Ending(status);
  }
  const absl::StatusOr<Order> order = OrderOf(ticket.job());
  if (!order.ok()) return Ending(order.status(), fleet::REFUSAL_UNABLE);
  metrics_.Count(TicketEvent::kTaken);
  return Follow(*order, delivery, stop);
}

absl::StatusOr<Order> Consumer::OrderOf(const v1::Job& job) const {
  HONE_ASSIGN_OR_RETURN(const Problem problem, ProblemFromProto(job.problem()));
  const SharedSubject subject = SubjectOf(problem);
  if (!v1::SearchOptions::GetReflection()->GetUnknownFields(job.options()).empty())
    return InvalidArgument("its options are those of a newer hone");
  HONE_RETURN_IF_ERROR(CheckFits(*subject, device_, limits_));
  HONE_RETURN_IF_ERROR(subject->Check(TargetOf(device_), job.options()));
  const auto action = [&ledger = ledger_, background = job.background()](
                          JobRun& run, std::optional<v1::Choice>& choice) {
    if (background) HONE_RETURN_IF_ERROR(run.measurer().Admit(/*alone=*/true));
    // The fleet may have tuned it already.
    HONE_RETURN_IF_ERROR(ledger.Settle(run));
    HONE_ASSIGN_OR_RETURN(choice, Tune(run));
    return absl::OkStatus();
  };
  return Order{.caller = job.caller(),
               .device = device_.id(),
               .problems = {{.subject = subject, .action = action}},
               .options = job.options(),
               .budget_s = job.budget_s() > 0
                               ? std::min(job.budget_s(), absl::ToDoubleSeconds(limits_.budget))
                               : 0};
}

fleet::News Consumer::Follow(const Order& order, const Delivery& delivery,
                             const std::stop_token& stop) {
  std::optional<Broker::Subscription> heard;
  // A withdrawal that came before the subscription shows only in the queue.
  if (const std::shared_ptr<Broker> broker = link_.broker()) {
    Listen(broker, delivery, heard);
    if (absl::IsNotFound(broker->Last(subjects::kJobsStream, delivery.subject).status()))
      return Busy("the job was withdrawn");
  }
  Inbox inbox(1);
  const absl::Cleanup withdraw = [&] { queue_.Withdraw(inbox); };
  if (const absl::Status status = queue_.Submit(order, inbox); !status.ok())
    return Busy(status.message());
  fleet::News progress;
  std::optional<ElapsedTime> since_progress;
  for (ElapsedTime since_extended; !stop.stop_requested() && !queue_.closed();) {
    if (const std::optional<Inbox::News> news = inbox.Take(kPoll)) {
      if (std::optional<fleet::News> ending = EndingOf(order, news->event)) {
        if (ending->has_choice()) ending->MergeFrom(progress);
        return *std::move(ending);
      }
      *progress.mutable_progress() = std::get<v1::Job>(news->event);
    }
    const std::shared_ptr<Broker> broker = link_.broker();
    if (broker == nullptr) continue;
    Listen(broker, delivery, heard);
    if (heard && WasWithdrawn(*heard)) return {};
    if (progress.has_progress() && (!since_progress || since_progress->Read() >= kProgressTime)) {
      Tell(delivery, progress);
      since_progress.emplace();
    }
    if (since_extended.Read() < link_.beat() / 2) continue;
    broker->Extend(delivery);
    since_extended = {};
  }
  return Busy("it is stopping");
}

std::optional<fleet::News> Consumer::EndingOf(const Order& order, const Inbox::Event& event) {
  if (const auto* job = std::get_if<v1::Job>(&event)) {
    return job->state() == v1::JOB_STATE_WAITING ? std::optional(Busy(job->detail()))
                                                 : std::nullopt;
  }
  const auto* failure = std::get_if<absl::Status>(&event);
  const absl::StatusOr<fleet::Record> record =
      failure != nullptr
          ? *failure
          : ledger_.RecordOf(device_, *order.problems.front().subject->key().problem());
  if (!record.ok())
    return Ending(record.status(),
                  IsVerdict(record.status()) ? fleet::REFUSAL_UNSPECIFIED : fleet::REFUSAL_FAILED);
  fleet::News news;
  *news.mutable_record() = *record;
  v1::Choice& choice = *news.mutable_choice() = std::get<v1::Choice>(event);
  choice.clear_binary_hash();
  choice.clear_plan_hash();
  choice.clear_alternative();
  return news;
}

// An ending follows the ticket's removal, so that a node that is refused a twin still hears it.
void Consumer::Tell(const Delivery& delivery, fleet::News news) const {
  const std::shared_ptr<Broker> broker = link_.broker();
  if (broker == nullptr) return;
  if (news.has_choice() || !news.has_progress())
    broker->Acknowledge(delivery, true).IgnoreError();  // It comes again otherwise.
  news.set_node(link_.settings().name);
  broker->Send(subjects::NewsOf(delivery.subject), news.SerializeAsString());
}

void Consumer::KeepVerifying(const std::stop_token& stop) {
  const LogField device("device", device_.id());
  absl::Duration retry = kRetryTime;
  for (int idle_polls = 0; ledger_.AwaitUnsettled(device_, stop);) {
    const bool is_idle = queue_.OwnJobs(device_.id()) == 0 && devices_.FaultOf(device_).empty();
    idle_polls = is_idle ? std::min(idle_polls + 1, kPollsOfFreeMoment) : 0;
    const std::optional<Problem> problem =
        idle_polls < kPollsOfFreeMoment ? std::nullopt : ledger_.TakeUnsettled(device_);
    if (!problem) {
      Pause(stop, kPoll);
    } else if (Verify(*problem, stop).ok()) {
      retry = kRetryTime;
    } else {
      ledger_.Queue(device_, *problem);
      Pause(stop, retry = std::min(2 * retry, kMaxRetryTime));
    }
  }
}

absl::Status Consumer::Verify(const Problem& problem, const std::stop_token& stop) {
  HONE_ASSIGN_OR_RETURN(const bool settled, ledger_.IsSettled(device_, problem));
  if (settled || stop.stop_requested()) return absl::OkStatus();
  Order order = {.device = device_.id(),
                 .problems = {{.subject = SubjectOf(problem),
                               .action = [&ledger = ledger_](JobRun& run, auto& /*result*/) {
                                 return ledger.Settle(run);
                               }}}};
  order.caller.set_name("fleet");
  Inbox inbox(1);
  verifying_ = true;
  const absl::Cleanup withdraw = [&] {
    queue_.Withdraw(inbox);
    verifying_ = false;
  };
  HONE_RETURN_IF_ERROR(queue_.Submit(order, inbox));
  while (!inbox.drained() && !stop.stop_requested()) {
    const std::optional<Inbox::News> news = inbox.Take(kPoll);
    if (const auto* status = news ? std::get_if<absl::Status>(&news->event) : nullptr)
      return *status;
  }
  return absl::OkStatus();
}

}  // namespace hone
