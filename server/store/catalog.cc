#include "server/store/catalog.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "kernels/families/registry.h"
#include "kernels/runtime/choice/kernel_faults.h"
#include "kernels/runtime/choice/keys.h"
#include "kernels/runtime/choice/packed_choice.h"
#include "kernels/runtime/plan/call.h"
#include "server/access/access.h"
#include "server/search/options.h"
#include "server/search/store.h"
#include "server/store/history.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone {

namespace {

// A vendor's kernel has no source here, and its library is in the environment already. What may
// overtake it is a change to the family of its alternative.
const std::string& OwnFamily(const v1::Choice& choice) {
  return (choice.has_alternative() ? choice.alternative().config() : choice.config()).family();
}

bool IsHeld(const v1::Choice& served) {
  return served.pinned() && served.match() != v1::MATCH_NEAREST;
}

// Whether the caller brings other data or tolerances than the choice was verified with.
bool HasOtherData(const SubjectKey& key, const v1::Choice& choice) {
  return !key.upload().empty() && key.upload() != choice.environment().source_hash();
}

}  // namespace

ProblemKey KeyOf(const v1::Device& device, const SubjectKey& key) {
  return {KeyOf(device.device_class()), ExactKey(key), ToString(key)};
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
  HONE_RETURN_IF_ERROR(database_.AddTo(index_).status());
  ++revision_;
  metrics_.SetChoices(index_.size());
  return absl::OkStatus();
}

absl::StatusOr<v1::Choice> Catalog::Add(const v1::Device& device, const SubjectKey& key,
                                        v1::Choice choice, const ChoiceFiles& files) {
  *choice.mutable_problem() = ToProto(key);
  *choice.mutable_device_class() = device.device_class();
  *choice.mutable_environment() = WithUpload(EnvironmentOf(device, OwnFamily(choice)), key);
  choice.set_match(v1::MATCH_EXACT);
  choice.set_kernel_revision(KernelRevision());
  const std::lock_guard lock(changes_);
  if (std::optional<v1::Choice> pinned = PinnedChoice(choice)) return *std::move(pinned);
  HONE_RETURN_IF_ERROR(Append({&choice, 1}, files));
  metrics_.CountChoice(device.id(), choice);
  return choice;
}

absl::StatusOr<int> Catalog::Import(std::vector<v1::Choice> choices, const ChoiceFiles& files) {
  const std::lock_guard lock(changes_);
  const size_t pinned = std::erase_if(
      choices, [this](const v1::Choice& each) { return PinnedChoice(each).has_value(); });
  if (!choices.empty()) HONE_RETURN_IF_ERROR(Append(choices, files));
  return static_cast<int>(pinned);
}

absl::StatusOr<int> Catalog::Restore(BackupFile& backup) {
  const std::lock_guard lock(changes_);
  const auto is_held = [this](const v1::Choice& choice) {
    return KeyFromProto(choice.problem()).ok() && PinnedChoice(choice).has_value();
  };
  int restored = 0;
  HONE_RETURN_IF_ERROR(database_.Restore(backup, [&](const auto& here, const auto& there) {
    const History rows = RowsToRestore(ParseHistory(here), ParseHistory(there), is_held);
    restored += !rows.empty() && !rows.back().revoked() ? 1 : 0;
    Database::History messages;
    for (const v1::Choice& row : rows) messages.push_back(PackChoice(row));
    return messages;
  }));
  HONE_RETURN_IF_ERROR(Refresh());
  return restored;
}

absl::Status Catalog::Renew(const v1::Device& device, const SubjectKey& key,
                            const v1::Choice& withdrawn, v1::Choice renewed,
                            const ChoiceFiles& files) {
  const std::lock_guard lock(changes_);
  HONE_ASSIGN_OR_RETURN(const History history, HistoryOf(device, key));
  if (history.empty()) return absl::OkStatus();
  const v1::Choice& latest = history.front();
  if (latest.revoked() || latest.unix_ms() != withdrawn.unix_ms() ||
      latest.kernel_revision() != withdrawn.kernel_revision()) {
    return absl::OkStatus();
  }
  renewed.set_pinned(latest.pinned());
  renewed.set_caller(latest.caller());
  // It is the same decision, and so no news to a fleet.
  return Append({&renewed, 1}, files, /*adopted=*/true);
}

absl::StatusOr<History> Catalog::HistoryOf(const v1::Device& device, const SubjectKey& key) const {
  HONE_ASSIGN_OR_RETURN(const std::vector<std::string> messages,
                        database_.ChoicesOf(KeyOf(device, key)));
  return ParseHistory(messages);
}

absl::StatusOr<v1::Choice> Catalog::Pin(const v1::Device& device, const SubjectKey& key,
                                        bool pinned, const v1::Caller& caller) {
  const std::lock_guard lock(changes_);
  HONE_ASSIGN_OR_RETURN(v1::Choice choice, ChoiceToChange(device, key, caller));
  if (pinned && key.is_range()) {
    for (const v1::Choice& other : index_.Overlapping(device.device_class(), *key.problem())) {
      if (IsCaller(caller, other.caller())) continue;
      HONE_RETURN_IF_ERROR(
          RequireRole(caller, v1::ROLE_ADMIN,
                      absl::StrCat("pinning a range over the choice of ", other.caller(),
                                   " at M = ", other.problem().m())));
    }
  }
  if (choice.pinned() != pinned) {
    choice.set_pinned(pinned);
    choice.set_caller(caller.name());
    choice.clear_stale();
    HONE_RETURN_IF_ERROR(Append({&choice, 1}, {}));
  }
  return Lookup(device, key, kPlanVersion);
}

absl::Status Catalog::Revoke(const v1::Device& device, const SubjectKey& key,
                             const v1::Caller& caller) {
  const std::lock_guard lock(changes_);
  HONE_ASSIGN_OR_RETURN(v1::Choice choice, ChoiceToChange(device, key, caller));
  HONE_ASSIGN_OR_RETURN(const History history, HistoryOf(device, key));
  HONE_RETURN_IF_ERROR(AddRevokedTrial(device, key, choice, caller.name()));
  choice.set_revoked(true);
  std::vector<v1::Choice> appended = {choice};
  if (auto earlier = Predecessor(choice, history)) appended.push_back(*std::move(earlier));
  return Append(appended, {});
}

absl::Status Catalog::Retract(const v1::Device& device, const SubjectKey& key,
                              const v1::Config& config) {
  const std::lock_guard lock(changes_);
  v1::Choice choice = Lookup(device, key, kPlanVersion);
  if (!HasOtherData(key, choice) || choice.pinned() || choice.config().text() != config.text())
    return absl::OkStatus();
  // It names no config, so it bars none: the fault may lie in the new answers.
  choice.clear_config();
  choice.set_revoked(true);
  return Append({&choice, 1}, {});
}

absl::Status Catalog::AddRevokedTrial(const v1::Device& device, const SubjectKey& key,
                                      const v1::Choice& choice, const std::string& by) {
  v1::Trial trial;
  *trial.mutable_config() = choice.config();
  *trial.mutable_environment() = EnvironmentOf(device, choice.config().family());
  if (key.kernel() != nullptr)
    trial.mutable_environment()->set_source_hash(choice.environment().source_hash());
  trial.set_outcome(v1::OUTCOME_REVOKED);
  trial.set_reason(by + " revoked its choice");
  trial.set_time_us(choice.time_us());
  trial.set_unix_ms(absl::ToUnixMillis(absl::Now()));
  return database_.AddTrial(KeyOf(device, key), trial, {});
}

absl::StatusOr<bool> Catalog::IsRevoked(const v1::Device& device, const SubjectKey& key,
                                        const v1::Config& config) const {
  HONE_ASSIGN_OR_RETURN(const History history, HistoryOf(device, key));
  return IsRevokedIn(history, config.text());
}

std::optional<v1::Choice> Catalog::PinnedChoice(const v1::Choice& rival) const {
  v1::Choice choice =
      index_.Find(rival.device_class(), KeyFromProto(rival.problem()).value(), kPlanVersion);
  if (!IsHeld(choice)) return std::nullopt;
  return choice;
}

absl::StatusOr<v1::Choice> Catalog::ChoiceToChange(const v1::Device& device, const SubjectKey& key,
                                                   const v1::Caller& caller) const {
  v1::Choice choice = Lookup(device, key, kPlanVersion);
  if (choice.match() != v1::MATCH_EXACT) {
    const absl::StatusOr<Problem> range = ProblemFromProto(choice.tuned_problem());
    return absl::NotFoundError(absl::StrCat(ToString(key), " has no choice of its own; ",
                                            choice.match() == v1::MATCH_RANGE && range.ok()
                                                ? "name its range, " + ToString(*range)
                                                : "`hone list` shows those that do"));
  }
  if (IsCaller(caller, choice.caller())) return choice;
  HONE_RETURN_IF_ERROR(RequireRole(caller, v1::ROLE_ADMIN,
                                   absl::StrCat("changing the choice of ", choice.caller())));
  return choice;
}

absl::Status Catalog::Append(std::span<const v1::Choice> choices, const ChoiceFiles& files,
                             bool adopted) {
  std::vector<NewChoice> rows;
  for (const v1::Choice& choice : choices) {
    HONE_ASSIGN_OR_RETURN(const SubjectKey key, KeyFromProto(choice.problem()));
    rows.push_back({{KeyOf(choice.device_class()), ExactKey(key), ToString(key)},
                    PackChoice(choice),
                    adopted});
  }
  HONE_ASSIGN_OR_RETURN(const std::vector<int64_t> ids, database_.AddChoices(rows, files));
  for (const std::string& binary : files.binaries) index_.AddBinary(Sha256Hex(binary));
  for (const std::string& plan : files.plans) index_.AddPlan(Sha256Hex(plan), plan);
  // The latest first, so that no look-up falls between a revoked choice and the one before it.
  for (size_t i = rows.size(); i-- > 0;) {
    index_.Add(ids[i], rows[i].problem.device_class, choices[i].problem(), rows[i].message);
  }
  if (!adopted) ++revision_;
  metrics_.SetChoices(index_.size());
  return absl::OkStatus();
}

v1::Choice Catalog::Lookup(const v1::Device& device, const SubjectKey& key,
                           int plan_version) const {
  v1::Choice choice = index_.Find(device.device_class(), key, plan_version);
  if (choice.match() != v1::MATCH_NONE)
    choice.set_stale(IsStale(device, choice) || HasOtherData(key, choice));
  return choice;
}

absl::StatusOr<std::optional<v1::Choice>> Catalog::Settled(const v1::Device& device,
                                                           const SubjectKey& key,
                                                           const v1::SearchOptions& options,
                                                           const v1::Caller& caller) const {
  v1::Choice choice = Lookup(device, key, kPlanVersion);
  const bool always_searches = options.force() || options.exhaustive() || !options.spaces().empty();
  if (IsHeld(choice)) {
    if (HasOtherData(key, choice)) {
      return absl::FailedPreconditionError(
          "its choice is pinned, and was verified with other data or tolerances; use it as it is, "
          "or let it go with `hone pin --release`");
    }
    if (!always_searches) return choice;
    return absl::FailedPreconditionError(
        absl::StrCat("its ", choice.match() == v1::MATCH_RANGE ? "range's " : "",
                     "choice is pinned; `hone pin --release` lets it go"));
  }
  const bool is_particular = always_searches || options.sustained() || !options.families().empty();
  const auto is_others = [&caller](const v1::Choice& each) {
    return each.caller() != caller.name() && caller.role() != v1::ROLE_ADMIN;
  };
  const auto refusal = [&caller](const v1::Choice& of) {
    return RequireRole(caller, v1::ROLE_ADMIN,
                       absl::StrCat("replacing the choice that ", of.caller(), " made"));
  };
  if (choice.match() == v1::MATCH_EXACT && HasOtherData(key, choice) && is_others(choice) &&
      !IsStale(device, choice)) {
    return refusal(choice);
  }
  // A choice inside a range would take the range's place there.
  const bool is_fresh =
      !choice.stale() && (choice.match() == v1::MATCH_EXACT ||
                          (choice.match() == v1::MATCH_RANGE && is_others(choice)));
  if (!is_fresh) {
    if (!is_particular || !key.is_range() || choice.match() == v1::MATCH_EXACT) return std::nullopt;
    for (const v1::Choice& other : index_.Overlapping(device.device_class(), *key.problem())) {
      if (other.problem().min_m() > 0 && is_others(other) && !IsStale(device, other))
        return refusal(other);
    }
    return std::nullopt;
  }
  if (!always_searches && choice.sustained() == options.sustained() &&
      std::ranges::equal(choice.scope(), ScopeTexts(options))) {
    return choice;
  }
  if (!is_others(choice)) return std::nullopt;
  if (!is_particular) return choice;
  return refusal(choice);
}

absl::StatusOr<std::string> Catalog::File(FileKind kind, absl::string_view hash) {
  absl::StatusOr<std::string> file = database_.File(kind, hash);
  if (!absl::IsNotFound(file.status())) return file;
  kind == FileKind::kPlan ? index_.RemovePlan(hash) : index_.RemoveBinary(hash);
  return file;
}

v1::Environment Catalog::EnvironmentOf(const v1::Device& device, absl::string_view family) const {
  v1::Environment environment = device.environment();
  if (const auto hash = source_hashes_.find(family); hash != source_hashes_.end())
    environment.set_source_hash(hash->second);
  return environment;
}

bool Catalog::IsStale(const v1::Device& device, const v1::Choice& choice) const {
  v1::Environment now = EnvironmentOf(device, OwnFamily(choice));
  // Only a caller that brings a kernel's data can tell whether that has changed.
  if (choice.problem().has_kernel()) now.set_source_hash(choice.environment().source_hash());
  return !choice.withdrawn().empty() || !SameEnvironment(choice.environment(), now);
}

}  // namespace hone
