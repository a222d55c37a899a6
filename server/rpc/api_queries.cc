// The RPCs that answer at once.
#include <algorithm>

#include "server/jobs/devices.h"
#include "server/jobs/job_queue.h"
#include "server/rpc/api.h"
#include "server/rpc/requests.h"
#include "server/search/catalog.h"
#include "support/status.h"

namespace hone {

absl::Status Api::Answer(const v1::LookupRequest& request, v1::LookupResponse& response) {
  if (request.plan_version() < 0) {
    return InvalidArgument("plan_version: ", request.plan_version(), " is negative; use 1 or more");
  }
  HONE_ASSIGN_OR_RETURN(const v1::Device* const device, devices_.Find(request.device()));
  HONE_ASSIGN_OR_RETURN(
      const std::vector<Problem> problems,
      ProblemsOf(request.problems(), [](const Problem&) { return absl::OkStatus(); }));
  for (const Problem& problem : problems) {
    v1::Choice& choice = *response.add_choices();
    choice = catalog_.Lookup(*device, problem, std::max(request.plan_version(), 1));
    metrics_.CountLookup(choice);
    if (request.tune_on_miss() && choice.match() != v1::MATCH_EXACT &&
        CheckFits(problem, *device).ok()) {
      queue_.NoteMiss(device->id(), problem);
    }
  }
  return absl::OkStatus();
}

absl::Status Api::Answer(const v1::FetchBinaryRequest& request, v1::FetchBinaryResponse& response) {
  HONE_ASSIGN_OR_RETURN(*response.mutable_binary(), catalog_.Binary(request.hash()));
  return absl::OkStatus();
}

absl::Status Api::Answer(const v1::FetchPlanRequest& request, v1::FetchPlanResponse& response) {
  HONE_ASSIGN_OR_RETURN(const std::string plan, catalog_.Plan(request.hash()));
  if (response.mutable_plan()->ParseFromString(plan)) return absl::OkStatus();
  return absl::DataLossError("hash: the plan is unreadable; tune its problem again with `force`");
}

absl::Status Api::Answer(const v1::ListDevicesRequest& /*request*/,
                         v1::ListDevicesResponse& response) {
  for (const v1::Device& device : devices_.all()) *response.add_devices() = device;
  return absl::OkStatus();
}

absl::Status Api::Answer(const v1::ListChoicesRequest& request, v1::ListChoicesResponse& response) {
  HONE_ASSIGN_OR_RETURN(const Page page, Page::Of(request.page_size(), request.page_token()));
  HONE_ASSIGN_OR_RETURN(const v1::Device* const named, devices_.Find(request.device()));
  const std::string class_key = request.device().empty() ? "" : KeyOf(named->device_class());
  auto choices = catalog_.index().List(class_key, page.after_id, page.size + 1);
  response.set_next_page_token(page.Trim(choices, [](const auto& each) { return each.first; }));
  for (auto& [id, choice] : choices) {
    const auto judge =
        std::ranges::find(devices_.all(), KeyOf(choice.device_class()),
                          [](const auto& each) { return KeyOf(each.device_class()); });
    const v1::Device* device = judge == devices_.all().end() ? nullptr : &*judge;
    if (!class_key.empty()) device = named;
    if (device != nullptr) choice.set_stale(catalog_.IsStale(*device, choice));
    *response.add_choices() = std::move(choice);
  }
  return absl::OkStatus();
}

absl::Status Api::Answer(const v1::ListTrialsRequest& request, v1::ListTrialsResponse& response) {
  HONE_ASSIGN_OR_RETURN(const Page page, Page::Of(request.page_size(), request.page_token()));
  HONE_ASSIGN_OR_RETURN(const v1::Device* const device, devices_.Find(request.device()));
  HONE_ASSIGN_OR_RETURN(const Problem problem, ProblemFromProto(request.problem()));
  HONE_ASSIGN_OR_RETURN(std::vector<StoredTrial> trials,
                        database_.Trials(KeyOf(*device, problem), page.after_id,
                                         static_cast<int64_t>(page.size) + 1));
  response.set_next_page_token(page.Trim(trials, &StoredTrial::id));
  for (StoredTrial& stored : trials) *response.add_trials() = std::move(stored.trial);
  return absl::OkStatus();
}

absl::Status Api::Answer(const v1::ListJobsRequest& request, v1::ListJobsResponse& response) {
  HONE_ASSIGN_OR_RETURN(const Page page, Page::Of(request.page_size(), request.page_token()));
  std::vector<v1::Job> jobs = queue_.List(page.after_id, page.size + 1);
  response.set_next_page_token(page.Trim(jobs, &v1::Job::id));
  for (v1::Job& job : jobs) *response.add_jobs() = std::move(job);
  return absl::OkStatus();
}

absl::Status Api::Answer(const v1::CancelJobRequest& request, v1::CancelJobResponse& response) {
  HONE_ASSIGN_OR_RETURN(*response.mutable_job(), queue_.Cancel(request.id()));
  return absl::OkStatus();
}

}  // namespace hone
