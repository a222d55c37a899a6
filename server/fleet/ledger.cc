#include "server/fleet/ledger.h"

#include <algorithm>

#include "kernels/runtime/choice/packed_choice.h"
#include "server/telemetry/log.h"
#include "support/status.h"

namespace hone {
namespace {

using fleet::Entry;

constexpr int64_t kChoicesAtOnce = 1000;

// Nothing that another node says of files counts here.
v1::Choice WholeChoice(const fleet::Record& record, const Entry& entry) {
  v1::Choice choice = entry.choice();
  *choice.mutable_problem() = record.problem();
  *choice.mutable_device_class() = record.device_class();
  choice.set_match(v1::MATCH_EXACT);
  choice.clear_tuned_problem();
  choice.clear_plan_hash();
  choice.clear_binary_hash();
  choice.clear_stale();
  choice.clear_revoked();
  RestoreFamilies(choice);
  return choice;
}

std::string NameOf(const ProblemKey& key, const v1::Choice& choice) {
  return absl::StrCat(key.device_class, " ", key.message, " ", choice.config().text(), " ",
                      choice.unix_ms());
}

const Entry* EntryServedAs(const fleet::Page& page, const std::string& config, bool revoked) {
  const auto& entries = page.record().entries();
  const auto found = std::ranges::find_if(entries, [&](const Entry& each) {
    return fleet::IsRevoked(each) == revoked && fleet::ServedAs(page, each) == config;
  });
  return found == entries.end() ? nullptr : &*found;
}

}  // namespace

absl::Status Ledger::NoteOwnChanges() {
  if (noted_revision_ == catalog_.revision()) return absl::OkStatus();
  const auto held = catalog_.Hold();
  return CatchUp();
}

// It comes before anything else is done under the lock, so that a change is entered as following
// only what the node knew when it made it.
absl::Status Ledger::CatchUp() {
  const int64_t revision = catalog_.revision();
  if (noted_revision_ == revision) return absl::OkStatus();
  std::map<ProblemKey, Subject> touched;
  const bool was_resumed = std::exchange(resumed_, false);
  for (int64_t after_id = 0;;) {
    HONE_ASSIGN_OR_RETURN(const std::vector<OwnChoice> changes,
                          database_.UnnotedChoices(after_id, kChoicesAtOnce));
    if (changes.empty()) break;
    for (const OwnChoice& own : changes) HONE_RETURN_IF_ERROR(Note(own, touched));
    after_id = changes.back().id;
  }
  if (!was_resumed) {
    HONE_ASSIGN_OR_RETURN(const std::vector<std::string> pages, database_.UnsettledPages());
    for (const std::string& message : pages) {
      fleet::Page page;
      if (page.ParseFromString(message))
        Touch(page.record().device_class(), page.record().problem(), touched);
    }
  }
  for (const auto& [key, subject] : touched) HONE_RETURN_IF_ERROR(ReconcileOrQueue(subject));
  resumed_ = true;
  noted_revision_ = revision;
  return absl::OkStatus();
}

// Null for a class that the node lacks, a problem that it cannot read, or a user's kernel.
const Ledger::Subject* Ledger::Touch(const v1::DeviceClass& device_class,
                                     const v1::Problem& message,
                                     std::map<ProblemKey, Subject>& touched) const {
  const v1::Device* const device = devices_.FirstOf(device_class);
  const absl::StatusOr<Problem> problem = ProblemFromProto(message);
  if (device == nullptr || !problem.ok()) return nullptr;
  const Subject subject = {*device, *problem};
  return &touched.try_emplace(subject.key, subject).first->second;
}

absl::Status Ledger::Note(const OwnChoice& own, std::map<ProblemKey, Subject>& touched) {
  const v1::Choice choice = ParseRow(own.message);
  const Subject* const subject = Touch(choice.device_class(), choice.problem(), touched);
  if (subject == nullptr) return absl::OkStatus();
  HONE_ASSIGN_OR_RETURN(fleet::Page page, PageOf(*subject));
  fleet::Note(choice, ParseRow(own.previous), name_, page);
  return database_.SavePage(subject->key, page.SerializeAsString(), own.id);
}

absl::StatusOr<fleet::Page> Ledger::PageOf(const Subject& subject) {
  HONE_ASSIGN_OR_RETURN(const std::string message, database_.Page(subject.key));
  fleet::Page page;
  if (!page.ParseFromString(message)) page.Clear();
  *page.mutable_record()->mutable_device_class() = subject.device.device_class();
  *page.mutable_record()->mutable_problem() = ToProto(subject.problem);
  return page;
}

absl::Status Ledger::Merge(const fleet::Record& record) {
  HONE_ASSIGN_OR_RETURN(const Problem problem, fleet::CheckRecord(record));
  const v1::Device* const device = devices_.FirstOf(record.device_class());
  if (device == nullptr) return absl::OkStatus();
  const Subject subject = {*device, problem};
  const auto held = catalog_.Hold();
  HONE_RETURN_IF_ERROR(CatchUp());
  HONE_ASSIGN_OR_RETURN(fleet::Page page, PageOf(subject));
  if (fleet::Merge(record, *page.mutable_record()))
    HONE_RETURN_IF_ERROR(database_.SavePage(subject.key, page.SerializeAsString()));
  return ReconcileOrQueue(subject);
}

absl::StatusOr<fleet::Record> Ledger::RecordOf(const v1::Device& device, const Problem& problem) {
  const auto held = catalog_.Hold();
  HONE_RETURN_IF_ERROR(CatchUp());
  HONE_ASSIGN_OR_RETURN(const fleet::Page page, PageOf({device, problem}));
  return page.record();
}

absl::StatusOr<std::vector<v1::Choice>> Ledger::NewRevocations(
    const Subject& subject, const fleet::Page& page, const std::vector<v1::Choice>& history) {
  std::vector<v1::Choice> revocations;
  for (const Entry& entry : page.record().entries()) {
    if (!fleet::IsRevoked(entry)) continue;
    const auto latest =
        std::ranges::find(history, fleet::ServedAs(page, entry),
                          [](const v1::Choice& each) { return each.config().text(); });
    if (latest != history.end() && latest->revoked()) continue;
    v1::Choice& choice = revocations.emplace_back(
        latest == history.end() ? WholeChoice(page.record(), entry) : *latest);
    if (latest == history.end()) choice.clear_alternative();
    choice.set_revoked(true);
    HONE_RETURN_IF_ERROR(
        catalog_.AddRevokedTrial(subject.device, subject.problem, choice, "another node"));
  }
  return revocations;
}

absl::StatusOr<std::optional<v1::Choice>> Ledger::Reconcile(const Subject& subject,
                                                            const Rebuilt* rebuilt) {
  HONE_ASSIGN_OR_RETURN(const fleet::Page page, PageOf(subject));
  HONE_ASSIGN_OR_RETURN(History history, catalog_.HistoryOf(subject.device, subject.problem));
  HONE_ASSIGN_OR_RETURN(std::vector<v1::Choice> rows, NewRevocations(subject, page, history));
  const v1::Choice current = history.empty() ? v1::Choice() : history.front();
  if (rebuilt != nullptr) history.push_back(rebuilt->choice);

  const auto is_revoked = [&page](const std::string& config) {
    return EntryServedAs(page, config, true) != nullptr;
  };
  const auto is_allowed = [&](const Entry& entry) {
    return !is_revoked(fleet::ServedAs(page, entry));
  };
  const Entry* const best = fleet::Best(page.record(), [&](const Entry& entry) {
    return is_allowed(entry) && !rejected_.contains(NameOf(subject.key, entry.choice()));
  });
  const auto verified = std::ranges::find_if(history, [&](const v1::Choice& each) {
    return best != nullptr && !each.revoked() &&
           each.config().text() == fleet::ServedAs(page, *best) &&
           each.unix_ms() == best->choice().unix_ms();
  });
  const bool is_verified = verified != history.end();
  v1::Choice served = is_verified ? *verified : current;
  if (served.has_config() && !served.revoked() && !is_revoked(served.config().text())) {
    if (const Entry* const entry =
            is_verified ? best : EntryServedAs(page, served.config().text(), false))
      served.set_pinned(fleet::IsPinned(*entry));
    if (is_verified) served.set_caller(best->choice().caller());
    if (!rows.empty() || !IsSameDecision(served, current) || served.caller() != current.caller())
      rows.push_back(served);
  }
  if (!rows.empty())
    HONE_RETURN_IF_ERROR(catalog_.Adopt(rows, rebuilt == nullptr ? ChoiceFiles() : rebuilt->files));
  if (best != nullptr && !is_verified) return WholeChoice(page.record(), *best);
  if (best == fleet::Best(page.record(), is_allowed))
    HONE_RETURN_IF_ERROR(database_.MarkSettled(subject.key));
  return std::nullopt;
}

absl::Status Ledger::ReconcileOrQueue(const Subject& subject) {
  HONE_ASSIGN_OR_RETURN(const std::optional<v1::Choice> unverified, Reconcile(subject));
  if (unverified) Queue(subject.device, subject.problem);
  return absl::OkStatus();
}

void Ledger::Queue(const v1::Device& device, const Problem& problem) {
  const ProblemKey key = KeyOf(device, problem);
  const std::lock_guard lock(queue_mutex_);
  if (queued_keys_.insert(key).second) unsettled_[key.device_class].push_back(problem);
  queued_.notify_all();
}

bool Ledger::AwaitUnsettled(const v1::Device& device, const std::stop_token& stop) {
  std::unique_lock lock(queue_mutex_);
  const auto& problems = unsettled_[KeyOf(device.device_class())];
  return queued_.wait(lock, stop, [&problems] { return !problems.empty(); }) &&
         !stop.stop_requested();
}

std::optional<Problem> Ledger::TakeUnsettled(const v1::Device& device) {
  const std::lock_guard lock(queue_mutex_);
  std::deque<Problem>& problems = unsettled_[KeyOf(device.device_class())];
  if (problems.empty()) return std::nullopt;
  Problem problem = std::move(problems.front());
  problems.pop_front();
  queued_keys_.erase(KeyOf(device, problem));
  return problem;
}

absl::StatusOr<std::optional<v1::Choice>> Ledger::Unverified(const Subject& subject) {
  const auto held = catalog_.Hold();
  HONE_RETURN_IF_ERROR(CatchUp());
  return Reconcile(subject);
}

absl::StatusOr<bool> Ledger::IsSettled(const v1::Device& device, const Problem& problem) {
  HONE_ASSIGN_OR_RETURN(const std::optional<v1::Choice> unverified, Unverified({device, problem}));
  return !unverified;
}

absl::Status Ledger::Settle(JobRun& run) {
  const Subject subject = {run.tools().device, *run.key().problem()};
  while (true) {
    HONE_ASSIGN_OR_RETURN(const std::optional<v1::Choice> offered, Unverified(subject));
    if (!offered) return absl::OkStatus();
    const absl::StatusOr<Rebuilt> rebuilt = Rebuild(run, *offered);
    // Any other error is no verdict on the config.
    if (!absl::IsInvalidArgument(rebuilt.status()) && !absl::IsFailedPrecondition(rebuilt.status()))
      HONE_RETURN_IF_ERROR(rebuilt.status());
    HONE_RETURN_IF_ERROR(Conclude(subject, *offered, rebuilt));
  }
}

// A problem with no choice might get the same config from a neighbour. So that is revoked for it,
// on this node alone.
absl::Status Ledger::Bar(const Subject& subject, v1::Choice choice) {
  HONE_ASSIGN_OR_RETURN(const History history, catalog_.HistoryOf(subject.device, subject.problem));
  if (!history.empty()) {
    const v1::Choice& latest = history.front();
    if (!latest.revoked() || latest.config().text() == choice.config().text())
      return absl::OkStatus();
  }
  choice.clear_alternative();
  choice.set_revoked(true);
  return catalog_.Adopt({&choice, 1}, {});
}

absl::Status Ledger::Conclude(const Subject& subject, const v1::Choice& offered,
                              const absl::StatusOr<Rebuilt>& rebuilt) {
  const auto held = catalog_.Hold();
  HONE_RETURN_IF_ERROR(CatchUp());
  const std::string& config = offered.config().text();
  metrics_.Count(rebuilt.ok() ? RecordEvent::kAdopted : RecordEvent::kRejected);
  if (!rebuilt.ok()) {
    Log(LogLevel::kWarning, "not serving ", config, " from ", offered.node(), ": ",
        rebuilt.status().message());
    rejected_.insert(NameOf(subject.key, offered));
    return absl::IsFailedPrecondition(rebuilt.status()) ? Bar(subject, offered) : absl::OkStatus();
  }
  HONE_ASSIGN_OR_RETURN(fleet::Page page, PageOf(subject));
  page.mutable_served_as()->erase(config);
  if (rebuilt->choice.config().text() != config)
    (*page.mutable_served_as())[config] = rebuilt->choice.config().text();
  HONE_RETURN_IF_ERROR(database_.SavePage(subject.key, page.SerializeAsString()));
  return Reconcile(subject, &*rebuilt).status();
}

}  // namespace hone
