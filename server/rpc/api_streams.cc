// The RPCs that queue jobs.
#include <cmath>

#include "absl/cleanup/cleanup.h"
#include "server/jobs/devices.h"
#include "server/jobs/job_queue.h"
#include "server/jobs/store_keeper.h"
#include "server/rpc/api.h"
#include "server/rpc/requests.h"
#include "server/search/bench.h"
#include "server/search/catalog.h"
#include "server/search/scope.h"
#include "support/status.h"

namespace hone {
namespace {

// gRPC's synchronous API cannot wake a thread when its call is cancelled.
constexpr absl::Duration kCancellationPoll = absl::Milliseconds(50);

void SetResult(const Inbox::Event& event, v1::TuneResponse& response) {
  *response.mutable_choice() = std::get<v1::Choice>(event);
}

void SetResult(const Inbox::Event& event, v1::BenchResponse& response) {
  *response.mutable_result() = std::get<v1::BenchResult>(event);
}

template <typename Response>
Response ResponseOf(const Inbox::News& news) {
  Response response;
  response.set_index(news.index);
  if (const auto* job = std::get_if<v1::Job>(&news.event)) {
    *response.mutable_progress() = *job;
  } else if (const auto* status = std::get_if<absl::Status>(&news.event)) {
    response.mutable_failure()->set_code(status->raw_code());
    response.mutable_failure()->set_message(std::string(status->message()));
  } else {
    SetResult(news.event, response);
  }
  return response;
}

template <typename Response>
absl::Status SubmitAndRelay(const Daemon& daemon, const Order& order, Inbox& inbox,
                            const ReplyStream<Response>& stream) {
  JobQueue& queue = daemon.queue;
  if (!order.problems.empty()) HONE_RETURN_IF_ERROR(daemon.keeper.MakeRoom());
  if (const absl::Status status = queue.Submit(order, inbox); !status.ok()) {
    daemon.keeper.MakeRoom().IgnoreError();  // The metrics then show a disk that takes no writes.
    return status;
  }
  const absl::Cleanup withdraw = [&] { queue.Withdraw(inbox); };
  while (!inbox.drained()) {
    const std::optional<Inbox::News> news = inbox.Take(kCancellationPoll);
    if (!news && queue.closed()) return absl::UnavailableError("it is stopping");
    if (stream.cancelled() || (news && !stream.write(ResponseOf<Response>(*news)))) {
      return absl::CancelledError("the client left");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Api::Answer(const v1::TuneRequest& request,
                         const ReplyStream<v1::TuneResponse>& stream) {
  const v1::SearchOptions& options = request.options();
  if (!std::isfinite(request.budget_s()) || request.budget_s() < 0) {
    return InvalidArgument("budget_s: ", request.budget_s(),
                           " is not a time; use 0 for the default");
  }
  if (absl::Seconds(request.budget_s()) > daemon_.limits.budget) {
    return InvalidArgument("budget_s: ", request.budget_s(),
                           " is more than honed's --max-budget of ",
                           absl::FormatDuration(daemon_.limits.budget));
  }
  HONE_RETURN_IF_ERROR(
      CheckOptionsSize(options.ByteSizeLong(), request.problems_size(), daemon_.limits));
  if (options.max_trials() < 0) {
    return InvalidArgument("max_trials: ", options.max_trials(),
                           " is negative; use 0 for no limit");
  }
  HONE_ASSIGN_OR_RETURN(const v1::Device* const device, daemon_.devices.Find(request.device()));
  const auto check = [&](const Problem& problem) {
    if (stream.cancelled()) return absl::CancelledError("the client left");
    HONE_RETURN_IF_ERROR(CheckFits(problem, *device, daemon_.limits));
    return Scope::Check(problem, TargetOf(*device), options);
  };
  HONE_ASSIGN_OR_RETURN(const std::vector<Problem> problems,
                        ProblemsOf(request.problems(), daemon_.limits.problems, check));

  Order order = {.caller = caller_,
                 .device = device->id(),
                 .options = options,
                 .budget_s = request.budget_s()};
  Inbox inbox(request.problems_size());
  for (int i = 0; i < request.problems_size(); ++i) {
    HONE_ASSIGN_OR_RETURN(std::optional<v1::Choice> choice,
                          daemon_.catalog.Settled(*device, problems[i], options, caller_));
    if (choice) {
      inbox.Post(i, *std::move(choice));
      inbox.Close(i);
    } else {
      order.problems.emplace_back(i, problems[i]);
    }
  }
  return SubmitAndRelay(daemon_, order, inbox, stream);
}

absl::Status Api::Answer(const v1::BenchRequest& request,
                         const ReplyStream<v1::BenchResponse>& stream) {
  HONE_ASSIGN_OR_RETURN(const v1::Device* const device, daemon_.devices.Find(request.device()));
  Order order = {.caller = caller_, .device = device->id()};
  size_t text_bytes = 0;
  for (const auto* texts : {&request.configs(), &request.spaces()}) {
    for (const std::string& text : *texts) text_bytes += sizeof text + text.size();
  }
  HONE_RETURN_IF_ERROR(CheckOptionsSize(text_bytes, request.problems_size(), daemon_.limits));
  order.bench_configs.emplace(request.configs().begin(), request.configs().end());
  *order.options.mutable_spaces() = request.spaces();
  order.options.set_sustained(request.sustained());
  const auto check = [&](const Problem& problem) {
    if (stream.cancelled()) return absl::CancelledError("the client left");
    HONE_RETURN_IF_ERROR(CheckFits(problem, *device, daemon_.limits));
    return NamedConfigs(problem, TargetOf(*device), *order.bench_configs, order.options).status();
  };
  HONE_ASSIGN_OR_RETURN(const std::vector<Problem> problems,
                        ProblemsOf(request.problems(), daemon_.limits.problems, check));
  for (int i = 0; i < request.problems_size(); ++i) order.problems.emplace_back(i, problems[i]);
  Inbox inbox(request.problems_size());
  return SubmitAndRelay(daemon_, order, inbox, stream);
}

}  // namespace hone
