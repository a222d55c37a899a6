// The RPCs that answer at once.
#include <algorithm>

#include "server/access/access.h"
#include "server/fleet/link.h"
#include "server/jobs/devices.h"
#include "server/jobs/job_queue.h"
#include "server/rpc/api.h"
#include "server/rpc/requests.h"
#include "server/search/options.h"
#include "server/store/catalog.h"
#include "server/subjects/product_subject.h"
#include "support/status.h"

namespace hone {
namespace {

// A reply is some fifty times the size of its request.
constexpr int kMaxLookups = 10'000;

bool HoldsProblem(const v1::Choice& choice) {
  return choice.match() == v1::MATCH_EXACT || choice.match() == v1::MATCH_RANGE;
}

// With the scope that it had, and for the caller that has it.
void TuneAgain(JobQueue& queue, const v1::Device& device, const v1::Choice& stale) {
  const absl::StatusOr<Problem> tuned =
      ProblemFromProto(stale.has_tuned_problem() ? stale.tuned_problem() : stale.problem());
  const v1::Caller owner = Named(stale.caller(), v1::ROLE_TUNE);
  if (tuned.ok()) queue.NoteStale(owner, device.id(), *tuned, OptionsOf(stale));
}

v1::Choice MissInPlaceOf(const v1::Choice& withdrawn) {
  v1::Choice miss;
  miss.set_match(v1::MATCH_NONE);
  *miss.mutable_problem() = withdrawn.problem();
  *miss.mutable_device_class() = withdrawn.device_class();
  if (HoldsProblem(withdrawn)) miss.set_withdrawn(withdrawn.withdrawn());
  return miss;
}

}  // namespace

absl::Status Api::Answer(const v1::LookupRequest& request, v1::LookupResponse& response) {
  if (request.plan_version() < 0) {
    return InvalidArgument("plan_version: ", request.plan_version(), " is negative; use 1 or more");
  }
  if (request.tune_on_miss())
    HONE_RETURN_IF_ERROR(RequireRole(caller_, v1::ROLE_TUNE, "tune_on_miss"));
  HONE_ASSIGN_OR_RETURN(const v1::Device* const device, daemon_.devices.Find(request.device()));
  HONE_ASSIGN_OR_RETURN(
      const std::vector<SubjectKey> keys,
      ReadEach<SubjectKey>(request.problems(), std::min(daemon_.limits.problems, kMaxLookups),
                           KeyFromProto));
  for (const SubjectKey& key : keys) {
    v1::Choice& choice = *response.add_choices();
    choice = daemon_.catalog.Lookup(*device, key, std::max(request.plan_version(), 1));
    const bool is_held = HoldsProblem(choice);
    if (is_held && choice.stale() && !choice.pinned() && caller_.role() >= v1::ROLE_TUNE)
      TuneAgain(daemon_.queue, *device, choice);
    if (!choice.withdrawn().empty()) choice = MissInPlaceOf(choice);
    daemon_.metrics.CountLookup(choice);
    if (request.tune_on_miss() && !is_held) {
      absl::Status queued =
          key.problem() == nullptr
              ? InvalidArgument("a look-up does not bring a kernel's source")
              : CheckFits(ProductSubject(*key.problem()), *device, daemon_.limits);
      if (queued.ok()) queued = daemon_.queue.NoteMiss(caller_, device->id(), *key.problem());
      choice.set_not_queued(std::string(queued.message()));
    }
  }
  return absl::OkStatus();
}

absl::Status Api::Answer(const v1::FetchBinaryRequest& request, v1::FetchBinaryResponse& response) {
  HONE_ASSIGN_OR_RETURN(*response.mutable_binary(),
                        daemon_.catalog.File(FileKind::kBinary, request.hash()));
  return absl::OkStatus();
}

absl::Status Api::Answer(const v1::FetchPlanRequest& request, v1::FetchPlanResponse& response) {
  HONE_ASSIGN_OR_RETURN(const std::string plan,
                        daemon_.catalog.File(FileKind::kPlan, request.hash()));
  if (response.mutable_plan()->ParseFromString(plan)) return absl::OkStatus();
  return absl::DataLossError("hash: the plan is unreadable; tune its problem again with `force`");
}

absl::Status Api::Answer(const v1::ListDevicesRequest& request, v1::ListDevicesResponse& response) {
  for (const v1::Device& device : daemon_.devices.all()) {
    v1::Device& shown = *response.add_devices() = device;
    shown.set_fault(daemon_.devices.FaultOf(device));
    if (daemon_.fleet != nullptr) shown.set_node(daemon_.fleet->settings().name);
  }
  response.set_gpu_fault(daemon_.devices.gpu_fault());
  if (daemon_.fleet == nullptr || !request.fleet()) return absl::OkStatus();
  const absl::StatusOr<std::vector<v1::Device>> roster = daemon_.fleet->Roster();
  if (roster.ok()) response.mutable_devices()->Add(roster->begin(), roster->end());
  response.set_fleet_fault(std::string(roster.status().message()));
  return absl::OkStatus();
}

absl::Status Api::Answer(const v1::ListChoicesRequest& request, v1::ListChoicesResponse& response) {
  HONE_ASSIGN_OR_RETURN(const Page page, Page::Of(request.page_size(), request.page_token()));
  HONE_ASSIGN_OR_RETURN(const v1::Device* const named, daemon_.devices.Find(request.device()));
  const std::string class_key = request.device().empty() ? "" : KeyOf(named->device_class());
  auto choices = daemon_.catalog.index().List(class_key, page.after_id, page.size + 1);
  response.set_next_page_token(page.Trim(choices, [](const auto& each) { return each.first; }));
  for (auto& [id, choice] : choices) {
    const v1::Device* const device =
        class_key.empty() ? daemon_.devices.FirstOf(choice.device_class()) : named;
    if (device != nullptr) choice.set_stale(daemon_.catalog.IsStale(*device, choice));
    *response.add_choices() = std::move(choice);
  }
  return absl::OkStatus();
}

absl::Status Api::Answer(const v1::ListTrialsRequest& request, v1::ListTrialsResponse& response) {
  HONE_ASSIGN_OR_RETURN(const Page page, Page::Of(request.page_size(), request.page_token()));
  HONE_ASSIGN_OR_RETURN(const v1::Device* const device, daemon_.devices.Find(request.device()));
  HONE_ASSIGN_OR_RETURN(const SubjectKey key, KeyFromProto(request.problem()));
  HONE_ASSIGN_OR_RETURN(std::vector<StoredTrial> trials,
                        daemon_.database.Trials(KeyOf(*device, key), page.after_id,
                                                static_cast<int64_t>(page.size) + 1));
  response.set_next_page_token(page.Trim(trials, &StoredTrial::id));
  for (StoredTrial& stored : trials) *response.add_trials() = std::move(stored.trial);
  return absl::OkStatus();
}

absl::Status Api::Answer(const v1::ListJobsRequest& request, v1::ListJobsResponse& response) {
  HONE_ASSIGN_OR_RETURN(const Page page, Page::Of(request.page_size(), request.page_token()));
  std::vector<v1::Job> jobs = daemon_.queue.List(page.after_id, page.size + 1);
  response.set_next_page_token(page.Trim(jobs, &v1::Job::id));
  for (v1::Job& job : jobs) *response.add_jobs() = std::move(job);
  return absl::OkStatus();
}

absl::Status Api::Answer(const v1::CancelJobRequest& request, v1::CancelJobResponse& response) {
  HONE_ASSIGN_OR_RETURN(*response.mutable_job(), daemon_.queue.Cancel(caller_, request.id()));
  return absl::OkStatus();
}

}  // namespace hone
