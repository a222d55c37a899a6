#include "client/lib/router.h"

#include <algorithm>
#include <optional>

#include "kernels/runtime/cublaslt/cublaslt_form.h"
#include "kernels/runtime/plan/plan_builder.h"
#include "support/status.h"

namespace hone::client {
namespace {

using Device = Loader::Device;

struct Offer {
  std::shared_ptr<const Kernel> kernel;
  bool beats_fallback = false;
  bool beats_baseline = false;
};

Offer OfferOf(const Entry& entry, bool from_bundle) {
  const auto& [choice, kernel, alternative, failure] = entry.answer;
  if (kernel == nullptr) return {};
  // An older kernel would read a row of the A that is not there.
  if (entry.key.problem.gather == kGatherFromNothing &&
      kernel->plan.version() < kPlanVersionWithRowsOfA)
    return {};
  const bool insists =
      from_bundle || choice.pinned() || !choice.scope().empty() || entry.key.prefers_choice;
  // An algorithm's attributes mean something only to the cuBLASLt that offered it.
  const auto is_unfit = [&entry](const v1::Step& step) {
    return step.has_cublaslt() &&
           (CublasltVersion().value_or("") != entry.answer.choice.environment().library() ||
            !cublaslt::CheckStep(entry.problem, step.cublaslt()).ok());
  };
  if (std::ranges::any_of(kernel->plan.steps(), is_unfit)) {
    const bool is_faster = choice.alternative().time_us() < choice.baseline().time_us();
    return {alternative, insists || is_faster, choice.pinned() || is_faster};
  }
  // One of cuBLASLt's algorithms may refuse other sizes, which its plan does not say.
  if (!entry.is_tuned()) {
    return {kernel, entry.key.prefers_choice &&
                        std::ranges::none_of(kernel->plan.steps(), &v1::Step::has_cublaslt)};
  }
  const bool is_faster = entry.summary.speedup > 1;
  return {kernel, insists || choice.match() == v1::MATCH_EXACT || is_faster,
          choice.pinned() || entry.SpeedupOverVendor() > 1};
}

absl::Status Refusal(const Entry& entry, const absl::Status& own, const absl::Status& fallback) {
  return absl::FailedPreconditionError(absl::StrCat("no kernel for ", ToString(entry.problem), ": ",
                                                    own.message(), "; and ", fallback.message()));
}

absl::StatusOr<const Launcher*> Load(Loader& loader, Device& device, const Entry& entry,
                                     const std::shared_ptr<const Kernel>& kernel) {
  HONE_RETURN_IF_ERROR(entry.answer.failure);
  if (const std::string& fault = entry.answer.choice.withdrawn(); kernel == nullptr) {
    return absl::NotFoundError(
        fault.empty() ? "it has no choice, so tune it and refresh"
                      : "its choice is withdrawn until honed renews it, since " + fault);
  }
  HONE_RETURN_IF_ERROR(CheckServes(kernel->plan, entry.problem));
  return loader.Load(device, *kernel);
}

absl::StatusOr<const Launcher*> LoadFallback(Loader& loader, Device& device, const Entry& entry) {
  const hone::Problem& problem = entry.problem;
  if (device.gpu == nullptr) return absl::UnimplementedError("the CPU has no fallback");
  if (problem.numerics == Numerics::kBatchInvariant) {
    return absl::UnimplementedError("cuBLASLt is not batch-invariant");
  }
  HONE_RETURN_IF_ERROR(WithContext(cublaslt::CheckProduct(problem), "cuBLASLt"));
  std::optional<v1::CublasltStep> step = cublaslt::OwnForm(problem);
  if (!step)
    return absl::UnimplementedError(
        "cuBLASLt has no such epilogue or type of D, or none that is exact enough");
  step->set_workspace_bytes(device.workspace_bytes);

  v1::Plan plan = plan::Start(problem);
  std::vector<DType> types;
  std::vector<Address> min_aligned;
  for (const OperandSpec& operand : entry.operands) {
    min_aligned.push_back(
        std::max<int>(operand.align_bytes, entry.key.own_align_bytes.at(types.size())));
    types.push_back(operand.matrix.type);
  }
  const hone::Call call = CallOf(problem, min_aligned);
  HONE_ASSIGN_OR_RETURN(
      const std::vector<CublasltAlgorithm> algorithms,
      device.gpu->CublasltAlgorithms(problem, CublasltCallOf(plan, types, *step, call)));
  if (algorithms.empty()) return absl::UnimplementedError("cuBLASLt has no algorithm for it");

  step->mutable_attributes()->insert(algorithms.front().begin(), algorithms.front().end());
  *plan.mutable_scratch_bytes() = plan::Value(device.workspace_bytes).formula();
  *plan.add_steps()->mutable_cublaslt() = *std::move(step);
  return loader.Load(device, {.plan = plan, .id = plan::Serialize(plan)});
}

}  // namespace

absl::StatusOr<const Route*> Router::RouteFor(Loader& loader, const Entry& entry,
                                              bool from_bundle) {
  HONE_ASSIGN_OR_RETURN(Device* const device, loader.Open(entry.key.problem.device));
  const Offer offer = OfferOf(entry, from_bundle);
  Route route = {.driver = device->driver.get()};
  std::array<absl::Status, 2> failures;
  for (const bool is_fallback : {!offer.beats_fallback, offer.beats_fallback}) {
    const absl::StatusOr<const Launcher*> launcher =
        is_fallback ? LoadFallback(loader, *device, entry)
                    : Load(loader, *device, entry, offer.kernel);
    // The next call may find the memory.
    if (absl::IsResourceExhausted(launcher.status())) return launcher.status();
    failures[is_fallback ? 1 : 0] = launcher.status();
    if (!launcher.ok()) continue;
    route.launcher = *launcher;
    route.is_fallback = is_fallback;
    route.beats_baseline = !is_fallback && offer.beats_baseline;
    break;
  }
  if (route.launcher == nullptr) route.refusal = Refusal(entry, failures[0], failures[1]);
  // A caller has a path of its own for wide types, but hardly for these.
  route.may_build = offer.kernel == nullptr && entry.answer.failure.ok() && !from_bundle &&
                    (SizeBytes(entry.problem.b.type) == 1 || entry.problem.is_grouped());
  return &routes_.emplace_back(std::move(route));
}

absl::StatusOr<const Route*> Router::RouteTo(Loader& loader, const Entry& entry,
                                             const Route& refused,
                                             const absl::StatusOr<const Kernel*>& built) {
  Route route = {.driver = refused.driver, .is_fallback = true};
  if (built.ok()) {
    HONE_ASSIGN_OR_RETURN(Device* const device, loader.Open(entry.key.problem.device));
    HONE_ASSIGN_OR_RETURN(route.launcher, loader.Load(*device, **built));
  } else {
    route.refusal = absl::FailedPreconditionError(absl::StrCat(
        refused.refusal.message(), "; and none was built: ", built.status().message()));
  }
  return &routes_.emplace_back(std::move(route));
}

}  // namespace hone::client
