#include "server/fleet/dispatcher.h"

#include <algorithm>

#include "kernels/runtime/choice/keys.h"
#include "kernels/runtime/plan/call.h"
#include "server/fleet/subjects.h"
#include "server/search/tune.h"
#include "server/telemetry/log.h"
#include "support/pause.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr absl::Duration kBusyPoll = absl::Milliseconds(10);
constexpr absl::Duration kIdlePoll = absl::Milliseconds(50);
constexpr absl::Duration kFirstBackoff = absl::Milliseconds(250);

// Tickets of one call that no node has taken yet. With few, another call's never wait behind a
// whole workload.
constexpr int kMaxUnstarted = 8;
constexpr int kMaxUnstartedForBackground = 2;
// A caller's calls alternate in its lane, so each has a job near the front.
constexpr size_t kLaneDepth = 256;

// A job ends once three nodes have failed at it, or many more were unable to try.
constexpr int kMaxStrikes = 18;
constexpr int kStrikesOfFailure = 6;

absl::Status StatusOf(const fleet::News& news) {
  const int code = news.failure().code();
  const bool is_error = code > 0 && code <= static_cast<int>(absl::StatusCode::kUnauthenticated);
  return {is_error ? static_cast<absl::StatusCode>(code) : absl::StatusCode::kUnknown,
          absl::StrCat("on ", news.node(), ": ", news.failure().message())};
}

}  // namespace

Dispatcher::Dispatcher(const Link& link, const Devices& devices, JobQueue& queue, SharedLane& lane,
                       Ledger& ledger, Catalog& catalog, Metrics& metrics)
    : link_(link),
      devices_(devices),
      queue_(queue),
      lane_(lane),
      ledger_(ledger),
      catalog_(catalog),
      metrics_(metrics),
      thread_([this](const std::stop_token& stop) { Work(stop); }) {}

void Dispatcher::Work(const std::stop_token& stop) {
  while (Pause(stop, offers_.empty() ? kIdlePoll : kBusyPoll) && !queue_.closed()) {
    const bool away = link_.away();
    if (lane_.SetBrokerAway(away)) queue_.Wake();
    if (away) {
      for (const Offer& offer : std::exchange(offers_, {}))
        queue_.PutBack(offer.turn.job.id(),
                       offer.device == nullptr ? "the fleet's broker is away" : "");
      continue;
    }
    const std::shared_ptr<Broker> broker = link_.broker();
    if (broker == nullptr) continue;
    while (std::optional<Turn> turn = queue_.TakeFrom(
               SharedLane::kName, kLaneDepth,
               [this](const std::string& device, CallId call) { return Wants(device, call); })) {
      offers_.push_back(MakeOffer(*std::move(turn), /*urgent=*/false));
    }
    stalled_ = false;
    std::erase_if(offers_, [&](Offer& offer) { return !Tend(broker, offer); });
  }
}

bool Dispatcher::Wants(const std::string& device, CallId call) const {
  const auto unstarted = std::ranges::count_if(offers_, [&](const Offer& each) {
    return !each.started && each.turn.call == call && each.turn.job.device() == device;
  });
  return unstarted < (call == nullptr ? kMaxUnstartedForBackground : kMaxUnstarted);
}

// Equal jobs get one subject, whatever their budgets and callers.
Dispatcher::Offer Dispatcher::MakeOffer(Turn turn, bool urgent) const {
  const v1::Job& job = turn.job;
  const v1::Device* const device = devices_.Find(job.device()).value_or(nullptr);
  const std::string device_class = device == nullptr ? job.device() : KeyOf(device->device_class());
  const std::string name =
      absl::StrCat(ExactKey(turn.subject->key()), "\n", job.options().SerializeAsString(),
                   job.background() ? " missed" : "");
  const std::string queue = subjects::QueueOf(device_class, urgent);
  return {.turn = std::move(turn),
          .device = device,
          .queue = queue,
          .subject = subjects::Of(subjects::kJobs, queue, subjects::Token(name)),
          .urgent = urgent,
          .untaken = ElapsedTime(),
          .backoff = kFirstBackoff};
}

// Moves a job to the urgent queue, unless its call is served some other way.
void Dispatcher::Urge(Broker& broker, Offer& offer) {
  offer.untaken.emplace();
  v1::Job& job = offer.turn.job;
  if (offer.urgent && job.state() == v1::JOB_STATE_QUEUED) {
    job.set_state(v1::JOB_STATE_WAITING);
    job.set_detail("no node has taken it; `hone devices` shows the fleet");
    queue_.Report(job);
  }
  const auto serves_call = [&offer](const Offer& each) {
    return each.turn.call == offer.turn.call && (each.started || each.urgent);
  };
  if (offer.turn.call == nullptr || std::ranges::any_of(offers_, serves_call)) return;
  Withdraw(broker, offer);
  const bool counted = offer.counted;
  offer = MakeOffer(std::move(offer.turn), /*urgent=*/true);
  offer.counted = counted;
}

bool Dispatcher::Tend(const std::shared_ptr<Broker>& broker, Offer& offer) {
  const LogField job("job", offer.turn.job.id());
  if (offer.turn.stop.stop_requested()) {
    if (offer.counted) Withdraw(*broker, offer);
    return false;
  }
  while (const std::optional<std::string> bytes = offer.news ? offer.news->Next() : std::nullopt) {
    fleet::News news;
    if (news.ParseFromString(*bytes) && !Hear(news, offer)) return false;
  }
  if (!stalled_ && offer.untaken && offer.untaken->Read() >= link_.settings().turn)
    Urge(*broker, offer);
  if (!offer.news || !offer.news->IsOn(broker)) {
    absl::StatusOr<Broker::Subscription> news = broker->Subscribe(subjects::NewsOf(offer.subject));
    if (!news.ok()) return true;
    offer.news = *std::move(news);
  }
  if (!stalled_ && offer.quiet.Read() >= offer.patience) Renew(*broker, offer);
  return true;
}

void Dispatcher::Renew(Broker& broker, Offer& offer) {
  fleet::Ticket ticket;
  v1::Job& job = *ticket.mutable_job();
  *job.mutable_problem() = offer.turn.job.problem();
  *job.mutable_options() = offer.turn.job.options();
  *job.mutable_caller() = offer.turn.job.caller();
  job.set_budget_s(offer.turn.job.budget_s());
  job.set_background(offer.turn.job.background());
  const std::string bytes = ticket.SerializeAsString();
  absl::Status status = broker.Store(offer.subject, bytes, /*only_first=*/true);
  // Only after a silence, so that merging with a live ticket costs no further request.
  if (absl::IsAlreadyExists(status) && offer.counted &&
      broker.HoldsSpent(subjects::kJobsStream, offer.queue, offer.subject))
    status = broker.Store(offer.subject, bytes, /*only_first=*/false);
  offer.started = false;
  if (absl::IsOutOfRange(status)) {
    queue_.Finish(
        offer.turn.job.id(),
        InvalidArgument("the job is larger than the broker's max_payload; name fewer spaces"));
    return;
  }
  stalled_ = !status.ok() && !absl::IsAlreadyExists(status);
  if (!stalled_ && !std::exchange(offer.counted, true))
    metrics_.Count(status.ok() ? TicketEvent::kOffered : TicketEvent::kMerged);
  BackOff(offer);
  if (status.ok()) offer.patience = link_.beat();
}

void Dispatcher::BackOff(Offer& offer) const {
  offer.quiet = {};
  offer.patience = std::exchange(offer.backoff, std::min(2 * offer.backoff, link_.beat()));
}

// Another node that waits for the same job hears this too, and offers it again.
void Dispatcher::Withdraw(Broker& broker, const Offer& offer) const {
  if (!stalled_)
    broker.Purge(subjects::kJobsStream, offer.subject).IgnoreError();  // It then runs in vain.
  fleet::News news;
  news.set_node(link_.settings().name);
  news.set_refusal(fleet::REFUSAL_BUSY);
  news.set_withdrawn(true);
  news.mutable_failure()->set_message("another caller withdrew the job");
  broker.Send(subjects::NewsOf(offer.subject), news.SerializeAsString());
}

bool Dispatcher::Hear(const fleet::News& news, Offer& offer) {
  v1::Job& job = offer.turn.job;
  job.set_node(news.node());
  if (news.refusal() != fleet::REFUSAL_UNSPECIFIED) return HearRefusal(news, offer);
  if (news.has_progress()) {
    const v1::Job& there = news.progress();
    if (there.state() < v1::JOB_STATE_DONE) job.set_state(there.state());
    job.set_detail(there.detail());
    job.set_elapsed_s(there.elapsed_s() >= 0 ? there.elapsed_s() : 0);
    job.set_trials(there.trials());
    job.set_baseline_time_us(there.baseline_time_us());
    *job.mutable_best() = there.best();
    if (!there.has_best()) job.clear_best();
    queue_.Report(job);
    offer.started = true;
    offer.untaken.reset();
    offer.quiet = {};
    offer.patience = link_.beat();
  }
  if (news.has_failure()) queue_.Finish(job.id(), StatusOf(news));
  if (news.has_choice()) Conclude(news, offer);
  return !news.has_failure() && !news.has_choice();
}

bool Dispatcher::HearRefusal(const fleet::News& news, Offer& offer) {
  v1::Job& job = offer.turn.job;
  const absl::Status reason = StatusOf(news);
  offer.strikes += news.refusal() == fleet::REFUSAL_FAILED ? kStrikesOfFailure
                   : news.refusal() == fleet::REFUSAL_BUSY ? 0
                                                           : 1;
  if (offer.strikes >= kMaxStrikes) {
    Log(LogLevel::kWarning, "failed: ", reason.message());
    queue_.Finish(job.id(), reason);
    return false;
  }
  // A caller may have joined it since, and it then no longer needs a device that is unused.
  if (job.background() && news.refusal() == fleet::REFUSAL_BUSY) {
    queue_.PutBack(job.id(), reason.message());
    return false;
  }
  job.set_state(v1::JOB_STATE_WAITING);
  job.set_detail(std::string(reason.message()));
  queue_.Report(job);
  offer.started = false;
  offer.untaken.emplace();
  BackOff(offer);
  return true;
}

// A caller will launch what it is told, so this node must first serve that itself.
void Dispatcher::Conclude(const fleet::News& news, const Offer& offer) {
  const int64_t id = offer.turn.job.id();
  if (offer.device == nullptr) {
    v1::Choice choice = news.choice();
    if (choice.node().empty()) choice.set_node(news.node());
    return queue_.Finish(id, absl::OkStatus(), choice);
  }
  ledger_.Merge(news.record()).IgnoreError();  // Then the search below runs.
  const Problem problem = *offer.turn.subject->key().problem();
  const auto served = [&catalog = catalog_, device = offer.device, problem] {
    v1::Choice choice = catalog.Lookup(*device, problem, kPlanVersion);
    return choice.match() == v1::MATCH_EXACT ? std::optional(std::move(choice)) : std::nullopt;
  };
  if (ledger_.IsSettled(*offer.device, problem).value_or(false)) {
    if (const std::optional<v1::Choice> choice = served())
      return queue_.Finish(id, absl::OkStatus(), choice);
  }

  queue_.Keep(id, [&ledger = ledger_, served](JobRun& run, std::optional<v1::Choice>& choice) {
    HONE_RETURN_IF_ERROR(ledger.Settle(run));
    choice = served();
    if (choice) return absl::OkStatus();
    HONE_ASSIGN_OR_RETURN(choice, Tune(run));
    return absl::OkStatus();
  });
}

}  // namespace hone
