// The RPCs that change which choice is served, without a search.
#include <algorithm>
#include <deque>
#include <iterator>
#include <memory>
#include <set>

#include "kernels/runtime/choice/bundle.h"
#include "kernels/runtime/choice/kernel_faults.h"
#include "kernels/runtime/plan/call.h"
#include "server/jobs/devices.h"
#include "server/jobs/renewer.h"
#include "server/rpc/api.h"
#include "server/rpc/relay.h"
#include "server/rpc/requests.h"
#include "server/search/verify.h"
#include "server/store/catalog.h"
#include "server/subjects/product_subject.h"
#include "server/telemetry/log.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

absl::StatusOr<Bundle> Receive(const RequestStream<v1::ImportRequest>& stream) {
  std::string bytes;
  for (v1::ImportRequest part; stream.read(part);) {
    bytes += part.bytes();
    if (std::ssize(bytes) > kMaxBundleBytes) {
      return ResourceExhausted("the bundle has more than ", WithCommas(kMaxBundleBytes), " bytes");
    }
  }
  absl::StatusOr<Bundle> bundle = ParseBundle(bytes);
  HONE_RETURN_IF_ERROR(WithContext(bundle.status(), "cannot import the file"));
  return bundle;
}

v1::Choice Adapted(v1::Choice choice, const v1::Device& device, const v1::Caller& caller) {
  AdaptToLibrary(device, choice);
  choice.set_match(v1::MATCH_EXACT);
  choice.set_caller(caller.name());
  choice.clear_stale();
  return choice;
}

// A choice whose binaries are withdrawn gets new ones.
absl::StatusOr<Rebuilt> Verified(JobRun& run, const Bundle& bundle, const v1::Choice& choice) {
  if (KernelFault(choice, *run.key().problem()) != nullptr) return Rebuild(run, choice);
  HONE_RETURN_IF_ERROR(Verify(run, bundle, choice));
  return Rebuilt{choice};
}

bool IsServedAs(const v1::Choice& served, const v1::Choice& offered) {
  const bool is_renewal = served.config().text() == offered.config().text() &&
                          served.unix_ms() == offered.unix_ms() &&
                          served.kernel_revision() > offered.kernel_revision();
  return served.match() == v1::MATCH_EXACT &&
         (is_renewal || (served.plan_hash() == offered.plan_hash() &&
                         served.binary_hash() == offered.binary_hash()));
}

// Those that were made here, and those of the bundle that the choices still name.
ChoiceFiles FilesOf(const Bundle& bundle, const std::deque<Rebuilt>& verified) {
  std::set<std::string> hashes;
  ChoiceFiles files;
  for (const auto& [choice, made] : verified) {
    hashes.insert({choice.plan_hash(), choice.binary_hash(), choice.alternative().plan_hash(),
                   choice.alternative().binary_hash()});
    std::ranges::copy(made.plans, std::back_inserter(files.plans));
    std::ranges::copy(made.binaries, std::back_inserter(files.binaries));
  }
  for (const std::string& hash : hashes) {
    if (bundle.plans.contains(hash)) files.plans.push_back(bundle.plans.at(hash));
    if (bundle.binaries.contains(hash)) files.binaries.push_back(bundle.binaries.at(hash));
  }
  return files;
}

absl::Status FailureIn(const Inbox::News& news) {
  const auto* status = std::get_if<absl::Status>(&news.event);
  return status == nullptr ? absl::OkStatus() : WithContext(*status, "nothing was imported");
}

}  // namespace

absl::Status Api::Answer(const v1::PinRequest& request, v1::PinResponse& response) {
  HONE_ASSIGN_OR_RETURN(const v1::Device* const device, daemon_.devices.Find(request.device()));
  HONE_ASSIGN_OR_RETURN(const SubjectKey key, KeyFromProto(request.problem()));
  HONE_ASSIGN_OR_RETURN(*response.mutable_choice(),
                        daemon_.catalog.Pin(*device, key, !request.release(), caller_));
  Log(LogLevel::kInfo, request.release() ? "released " : "pinned ", ToString(key));
  return absl::OkStatus();
}

absl::Status Api::Answer(const v1::RevokeRequest& request, v1::RevokeResponse& response) {
  HONE_ASSIGN_OR_RETURN(const v1::Device* const device, daemon_.devices.Find(request.device()));
  HONE_ASSIGN_OR_RETURN(const SubjectKey key, KeyFromProto(request.problem()));
  HONE_RETURN_IF_ERROR(daemon_.catalog.Revoke(*device, key, caller_));
  Log(LogLevel::kInfo, "revoked the choice of ", ToString(key));
  daemon_.renewer.CatchUp();  // The choice before it may be an older version's.
  *response.mutable_choice() = daemon_.catalog.Lookup(*device, key, kPlanVersion);
  return absl::OkStatus();
}

absl::Status Api::Answer(const RequestStream<v1::ImportRequest>& stream,
                         v1::ImportResponse& response) {
  HONE_ASSIGN_OR_RETURN(Bundle received, Receive(stream));
  // A running job may outlive this call.
  const auto bundle = std::make_shared<const Bundle>(std::move(received));
  const auto verified = std::make_shared<std::deque<Rebuilt>>();
  std::vector<Order> orders;
  for (const v1::Choice& offered : bundle->choices) {
    if (offered.problem().has_kernel()) {
      response.set_for_user_kernels(response.for_user_kernels() + 1);
      continue;
    }
    const v1::Device* const device = daemon_.devices.BestOf(offered.device_class());
    if (device == nullptr) {
      response.set_for_other_devices(response.for_other_devices() + 1);
      continue;
    }
    const v1::Choice choice = Adapted(offered, *device, caller_);
    HONE_ASSIGN_OR_RETURN(const Problem problem, ProblemFromProto(choice.problem()));
    if (IsServedAs(daemon_.catalog.Lookup(*device, problem, kPlanVersion), choice)) {
      response.set_unchanged(response.unchanged() + 1);
      continue;
    }
    HONE_ASSIGN_OR_RETURN(const bool revoked,
                          daemon_.catalog.IsRevoked(*device, problem, choice.config()));
    if (revoked) {
      response.set_revoked(response.revoked() + 1);
      continue;
    }
    const SharedSubject subject = SubjectOf(problem);
    HONE_RETURN_IF_ERROR(
        WithContext(CheckFits(*subject, *device, daemon_.limits), ToString(problem)));
    auto order = std::ranges::find(orders, device->id(), &Order::device);
    if (order == orders.end()) order = orders.insert(order, {caller_, device->id()});
    const int index = static_cast<int>(verified->size());
    verified->emplace_back();
    const auto verify = [bundle, verified, index, choice](JobRun& run, auto& /*result*/) {
      HONE_ASSIGN_OR_RETURN(verified->at(index), Verified(run, *bundle, choice));
      return absl::OkStatus();
    };
    order->problems.push_back({.index = index, .subject = subject, .action = verify});
  }
  Inbox inbox(static_cast<int>(verified->size()));
  HONE_RETURN_IF_ERROR(SubmitAndRelay(daemon_, orders, inbox, stream.cancelled, FailureIn));
  std::vector<v1::Choice> choices;
  for (const Rebuilt& each : *verified) choices.push_back(each.choice);
  HONE_ASSIGN_OR_RETURN(const int pinned,
                        daemon_.catalog.Import(choices, FilesOf(*bundle, *verified)));
  response.set_pinned(pinned);
  response.set_imported(static_cast<int32_t>(choices.size()) - pinned);
  Log(LogLevel::kInfo, "imported ", Counted(response.imported(), "choice"));
  return absl::OkStatus();
}

}  // namespace hone
