// The RPCs that queue jobs.
#include <cmath>

#include "absl/cleanup/cleanup.h"
#include "server/jobs/devices.h"
#include "server/jobs/job_queue.h"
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
absl::Status SubmitAndRelay(JobQueue& queue, const Order& order, Inbox& inbox,
                            const ReplyStream<Response>& stream) {
  HONE_RETURN_IF_ERROR(queue.Submit(order, inbox));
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

absl::Status Api::Tune(const v1::TuneRequest& request,
                       const ReplyStream<v1::TuneResponse>& stream) {
  const v1::SearchOptions& options = request.options();
  if (!std::isfinite(request.budget_s()) || request.budget_s() < 0) {
    return InvalidArgument("budget_s: ", request.budget_s(),
                           " is not a time; use 0 for the default");
  }
  if (options.max_trials() < 0) {
    return InvalidArgument("max_trials: ", options.max_trials(),
                           " is negative; use 0 for no limit");
  }
  HONE_ASSIGN_OR_RETURN(const v1::Device* const device, devices_.Find(request.device()));
  const auto check = [&](const Problem& problem) {
    HONE_RETURN_IF_ERROR(CheckFits(problem, *device));
    return Scope::Check(problem, TargetOf(*device), options);
  };
  HONE_ASSIGN_OR_RETURN(const std::vector<Problem> problems, ProblemsOf(request.problems(), check));

  Order order = {.device = device->id(), .options = options, .budget_s = request.budget_s()};
  Inbox inbox(request.problems_size());
  for (int i = 0; i < request.problems_size(); ++i) {
    if (std::optional<v1::Choice> choice = catalog_.Settled(*device, problems[i], options)) {
      inbox.Post(i, *std::move(choice));
      inbox.Close(i);
    } else {
      order.problems.emplace_back(i, problems[i]);
    }
  }
  return SubmitAndRelay(queue_, order, inbox, stream);
}

absl::Status Api::Bench(const v1::BenchRequest& request,
                        const ReplyStream<v1::BenchResponse>& stream) {
  HONE_ASSIGN_OR_RETURN(const v1::Device* const device, devices_.Find(request.device()));
  Order order = {.device = device->id()};
  order.bench_configs.emplace(request.configs().begin(), request.configs().end());
  *order.options.mutable_spaces() = request.spaces();
  order.options.set_sustained(request.sustained());
  const auto check = [&](const Problem& problem) {
    HONE_RETURN_IF_ERROR(CheckFits(problem, *device));
    return NamedConfigs(problem, TargetOf(*device), *order.bench_configs, order.options).status();
  };
  HONE_ASSIGN_OR_RETURN(const std::vector<Problem> problems, ProblemsOf(request.problems(), check));
  for (int i = 0; i < request.problems_size(); ++i) order.problems.emplace_back(i, problems[i]);
  Inbox inbox(request.problems_size());
  return SubmitAndRelay(queue_, order, inbox, stream);
}

}  // namespace hone
