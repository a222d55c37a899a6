// The RPCs that queue jobs.
#include <cmath>

#include "server/access/access.h"
#include "server/fleet/link.h"
#include "server/jobs/devices.h"
#include "server/jobs/job_queue.h"
#include "server/rpc/api.h"
#include "server/rpc/relay.h"
#include "server/rpc/requests.h"
#include "server/search/bench.h"
#include "server/store/catalog.h"
#include "server/store/uploads.h"
#include "server/subjects/build.h"
#include "server/subjects/product_subject.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr double kMinWeight = 1e-30;

template <typename Response>
Response ResponseOf(const Inbox::News& news) {
  Response response;
  response.set_index(news.index);
  if (const auto* job = std::get_if<v1::Job>(&news.event)) {
    *response.mutable_progress() = *job;
  } else if (const auto* status = std::get_if<absl::Status>(&news.event)) {
    response.mutable_failure()->set_code(status->raw_code());
    response.mutable_failure()->set_message(std::string(status->message()));
  } else if constexpr (std::is_same_v<Response, v1::TuneResponse>) {
    *response.mutable_choice() = std::get<v1::Choice>(news.event);
  } else {
    *response.mutable_result() = std::get<v1::BenchResult>(news.event);
  }
  return response;
}

template <typename Response>
absl::Status Stream(const Daemon& daemon, const Order& order, Inbox& inbox,
                    const ReplyStream<Response>& stream) {
  return SubmitAndRelay(daemon, {&order, 1}, inbox, stream.cancelled, [&](const Inbox::News& news) {
    return stream.write(ResponseOf<Response>(news)) ? absl::OkStatus()
                                                    : absl::CancelledError("the client left");
  });
}

// One of this node's, or in a fleet one of a class that only others have.
absl::StatusOr<v1::Device> DeviceToTuneOn(const Daemon& daemon, const std::string& name) {
  const absl::StatusOr<const v1::Device*> own = daemon.devices.Find(name);
  if (own.ok()) return **own;
  return daemon.fleet != nullptr && IsClassKey(name) ? daemon.fleet->Find(name) : own.status();
}

absl::Status CheckWeights(const v1::TuneRequest& request) {
  const auto is_weight = [](double weight) { return weight >= 0 && weight <= 1e30; };
  if (request.weights().empty() || (request.weights_size() == request.problems_size() &&
                                    std::ranges::all_of(request.weights(), is_weight))) {
    return absl::OkStatus();
  }
  return InvalidArgument("weights: give none, or one from 0 to 1e30 for each problem");
}

}  // namespace

absl::StatusOr<SharedSubject> Api::Open(const v1::Problem& message,
                                        const v1::Device& device) const {
  if (message.has_kernel()) {
    HONE_RETURN_IF_ERROR(access_.CheckMaySendSource(caller_));
    HONE_RETURN_IF_ERROR(WithContext(daemon_.devices.Find(device.id()).status(),
                                     "a kernel's source does not travel through a fleet"));
  }
  HONE_ASSIGN_OR_RETURN(SharedSubject subject, daemon_.uploads.Open(message));
  HONE_RETURN_IF_ERROR(CheckFits(*subject, device, daemon_.limits));
  return subject;
}

absl::Status Api::Answer(const RequestStream<v1::SendKernelRequest>& stream,
                         v1::SendKernelResponse& response) {
  HONE_RETURN_IF_ERROR(access_.CheckMaySendSource(caller_));
  const auto next = [&stream]() -> std::optional<std::string> {
    v1::SendKernelRequest part;
    if (!stream.read(part)) return std::nullopt;
    return std::move(*part.mutable_bytes());
  };
  HONE_ASSIGN_OR_RETURN(*response.mutable_kernel(), daemon_.uploads.Add(next));
  return absl::OkStatus();
}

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
  HONE_RETURN_IF_ERROR(CheckWeights(request));
  HONE_RETURN_IF_ERROR(CheckProblemCount(request.problems_size(), daemon_.limits.problems));
  HONE_ASSIGN_OR_RETURN(const v1::Device device, DeviceToTuneOn(daemon_, request.device()));

  Order order = {
      .caller = caller_, .device = device.id(), .options = options, .budget_s = request.budget_s()};
  Inbox inbox(request.problems_size());
  const auto admit = [&](int i) -> absl::Status {
    HONE_ASSIGN_OR_RETURN(const SharedSubject subject, Open(request.problems(i), device));
    HONE_RETURN_IF_ERROR(subject->Check(TargetOf(device), options));
    HONE_ASSIGN_OR_RETURN(std::optional<v1::Choice> choice,
                          daemon_.catalog.Settled(device, subject->key(), options, caller_));
    if (choice) {
      inbox.Post(i, *std::move(choice));
      inbox.Close(i);
    } else {
      const double weight = request.weights().empty() ? 1 : request.weights(i);
      order.problems.push_back({i, subject, std::max(weight, kMinWeight)});
    }
    return absl::OkStatus();
  };
  for (int i = 0; i < request.problems_size(); ++i) {
    if (stream.cancelled()) return absl::CancelledError("the client left");
    const absl::Status status = admit(i);
    if (status.ok()) continue;
    if (!request.keep_going()) return AtProblem(status, request.problems(), i);
    inbox.Post(i, status);
    inbox.Close(i);
  }
  std::ranges::stable_sort(order.problems, std::greater(), &OrderedProblem::weight);
  return Stream(daemon_, order, inbox, stream);
}

absl::Status Api::Answer(const v1::BenchRequest& request,
                         const ReplyStream<v1::BenchResponse>& stream) {
  HONE_ASSIGN_OR_RETURN(const v1::Device* const device, daemon_.devices.Find(request.device()));
  Order order = {.caller = caller_, .device = device->id(), .unlimited = true};
  size_t text_bytes = 0;
  for (const auto* texts : {&request.configs(), &request.spaces()}) {
    for (const std::string& text : *texts) text_bytes += sizeof text + text.size();
  }
  HONE_RETURN_IF_ERROR(CheckOptionsSize(text_bytes, request.problems_size(), daemon_.limits));
  const auto configs = std::make_shared<const std::vector<std::string>>(request.configs().begin(),
                                                                        request.configs().end());
  *order.options.mutable_spaces() = request.spaces();
  order.options.set_sustained(request.sustained());
  const auto open = [&](const v1::Problem& message) -> absl::StatusOr<SharedSubject> {
    if (stream.cancelled()) return absl::CancelledError("the client left");
    HONE_ASSIGN_OR_RETURN(SharedSubject subject, Open(message, *device));
    if (message.has_kernel())
      HONE_RETURN_IF_ERROR(subject->Check(TargetOf(*device), order.options));
    HONE_RETURN_IF_ERROR(
        NamedConfigs(*subject, TargetOf(*device), *configs, order.options).status());
    return subject;
  };
  HONE_ASSIGN_OR_RETURN(const std::vector<SharedSubject> subjects,
                        ReadEach<SharedSubject>(request.problems(), daemon_.limits.problems, open));
  for (int i = 0; i < request.problems_size(); ++i) {
    // A later turn of the job goes on after the configs that are published.
    const auto bench = [&queue = daemon_.queue, configs,
                        published = std::make_shared<std::set<std::string>>()](JobRun& run,
                                                                               auto& /*result*/) {
      return Bench(run, *configs, *published, [&](const v1::BenchResult& result) {
        published->insert(result.config().text());
        queue.Publish(run.job().id(), result);
      });
    };
    order.problems.push_back({.index = i, .subject = subjects[i], .action = bench});
  }
  Inbox inbox(request.problems_size());
  return Stream(daemon_, order, inbox, stream);
}

absl::Status Api::Answer(const v1::BuildRequest& request,
                         const ReplyStream<v1::BuildResponse>& stream) {
  HONE_ASSIGN_OR_RETURN(const v1::Device* const device, daemon_.devices.Find(request.device()));
  HONE_ASSIGN_OR_RETURN(const Problem problem, ProblemFromProto(request.problem()));
  const SharedSubject subject = SubjectOf(problem);
  HONE_RETURN_IF_ERROR(CheckFits(*subject, *device, daemon_.limits));
  // A running job may outlive this call.
  const auto built = std::make_shared<v1::BuildResponse>();
  const auto build = [built](JobRun& run, auto& /*result*/) -> absl::Status {
    HONE_ASSIGN_OR_RETURN(const worker::Contender kernel, BuildFirstKernel(run));
    *built->mutable_config() = run.trials().at(kernel.config()).config();
    *built->mutable_plan() = kernel.plan();
    built->set_binary(kernel.binary());
    return absl::OkStatus();
  };
  const Order order = {.caller = caller_,
                       .device = device->id(),
                       .problems = {{.subject = subject, .action = build}}};
  const auto write = [&stream](const v1::BuildResponse& response) {
    return stream.write(response) ? absl::OkStatus() : absl::CancelledError("the client left");
  };
  const auto relay = [&write](const Inbox::News& news) {
    if (const auto* status = std::get_if<absl::Status>(&news.event)) return *status;
    v1::BuildResponse response;
    *response.mutable_progress() = std::get<v1::Job>(news.event);
    return write(response);
  };
  Inbox inbox(1);
  HONE_RETURN_IF_ERROR(SubmitAndRelay(daemon_, {&order, 1}, inbox, stream.cancelled, relay));
  return write(*built);
}

}  // namespace hone
