#include "server/search/catalog.h"

#include <algorithm>

#include "kernels/launch/call.h"
#include "server/access/access.h"
#include "server/search/scope.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone {

ProblemKey KeyOf(const v1::Device& device, const Problem& problem) {
  return {KeyOf(device.device_class()), ToString(problem), ToProto(problem)};
}

// The message has no map, so equal values give equal bytes.
bool SameEnvironment(const v1::Environment& a, const v1::Environment& b) {
  return a.SerializeAsString() == b.SerializeAsString();
}

Catalog::Catalog(Database& database, Metrics& metrics) : database_(database), metrics_(metrics) {
  for (const Family* family : AllFamilies()) source_hashes_[family->name()] = family->SourceHash();
}

absl::StatusOr<std::unique_ptr<Catalog>> Catalog::Load(Database& database, Metrics& metrics) {
  std::unique_ptr<Catalog> catalog(new Catalog(database, metrics));
  HONE_RETURN_IF_ERROR(catalog->Refresh());
  return catalog;
}

absl::Status Catalog::Refresh() {
  HONE_RETURN_IF_ERROR(database_.VisitChosenBinaries(
      [&](absl::string_view hash, absl::string_view /*bytes*/) { index_.AddBinary(hash); }));
  HONE_RETURN_IF_ERROR(database_.VisitPlans(
      [&](absl::string_view hash, absl::string_view bytes) { index_.AddPlan(hash, bytes); }));
  v1::Problem message;
  HONE_RETURN_IF_ERROR(database_.VisitChoices([&](const StoredChoice& stored) {
    const int size = static_cast<int>(stored.problem.size());
    if (!message.ParseFromArray(stored.problem.data(), size)) return;
    const absl::StatusOr<Problem> problem = ProblemFromProto(message);
    if (problem.ok()) index_.Add(stored.id, stored.device_class, *problem, stored.message);
  }));
  metrics_.SetChoices(index_.size());
  return absl::OkStatus();
}

absl::StatusOr<v1::Choice> Catalog::Add(const v1::Device& device, const Problem& problem,
                                        v1::Choice choice, const ChoiceFiles& files) {
  const ProblemKey key = KeyOf(device, problem);
  *choice.mutable_problem() = key.message;
  *choice.mutable_device_class() = device.device_class();
  *choice.mutable_environment() = EnvironmentOf(device, choice);
  choice.set_match(v1::MATCH_EXACT);
  const std::string packed = PackChoice(choice);
  HONE_ASSIGN_OR_RETURN(const int64_t id, database_.AddChoice(key, packed, files));

  for (const std::string& binary : files.binaries) index_.AddBinary(Sha256Hex(binary));
  for (const std::string& plan : files.plans) index_.AddPlan(Sha256Hex(plan), plan);
  index_.Add(id, key.device_class, problem, packed);
  metrics_.CountChoice(device.id(), choice);
  metrics_.SetChoices(index_.size());
  return choice;
}

v1::Choice Catalog::Lookup(const v1::Device& device, const Problem& problem,
                           int plan_version) const {
  v1::Choice choice = index_.Find(device.device_class(), problem, plan_version);
  if (choice.match() != v1::MATCH_NONE) choice.set_stale(IsStale(device, choice));
  return choice;
}

absl::StatusOr<std::optional<v1::Choice>> Catalog::Settled(const v1::Device& device,
                                                           const Problem& problem,
                                                           const v1::SearchOptions& options,
                                                           const v1::Caller& caller) const {
  v1::Choice choice = Lookup(device, problem, kPlanVersion);
  if (choice.match() != v1::MATCH_EXACT || choice.stale()) return std::nullopt;
  const bool always_searches = options.force() || options.exhaustive() || !options.spaces().empty();
  if (!always_searches && choice.sustained() == options.sustained() &&
      std::ranges::equal(choice.scope(), ScopeTexts(options))) {
    return choice;
  }
  if (choice.caller() == caller.name() || caller.role() == v1::ROLE_ADMIN) return std::nullopt;
  if (!always_searches && !options.sustained() && options.families().empty()) return choice;
  return RequireRole(caller, v1::ROLE_ADMIN,
                     absl::StrCat("replacing the choice that ", choice.caller(), " made"));
}

absl::StatusOr<std::string> Catalog::Binary(absl::string_view hash) {
  absl::StatusOr<std::string> binary = database_.Binary(hash);
  if (absl::IsNotFound(binary.status())) index_.RemoveBinary(hash);
  return binary;
}

absl::StatusOr<std::string> Catalog::Plan(absl::string_view hash) {
  absl::StatusOr<std::string> plan = database_.Plan(hash);
  if (absl::IsNotFound(plan.status())) index_.RemovePlan(hash);
  return plan;
}

v1::Environment Catalog::EnvironmentOf(const v1::Device& device, absl::string_view family) const {
  v1::Environment environment = device.environment();
  const auto hash = source_hashes_.find(family);
  if (hash != source_hashes_.end()) environment.set_source_hash(hash->second);
  return environment;
}

bool Catalog::IsStale(const v1::Device& device, const v1::Choice& choice) const {
  return !SameEnvironment(choice.environment(), EnvironmentOf(device, choice));
}

// A vendor's kernel has no source here, and its library is in the environment already. What may
// overtake it is a change to the family of its alternative.
v1::Environment Catalog::EnvironmentOf(const v1::Device& device, const v1::Choice& choice) const {
  const v1::Config& own =
      choice.has_alternative() ? choice.alternative().config() : choice.config();
  return EnvironmentOf(device, own.family());
}

}  // namespace hone
