#include "server/store/history.h"

#include <algorithm>
#include <functional>
#include <set>

#include "kernels/runtime/choice/keys.h"
#include "kernels/runtime/choice/packed_choice.h"

namespace hone {
namespace {

bool IsSame(const v1::Choice& a, const v1::Choice& b) { return PackChoice(a) == PackChoice(b); }

bool Has(const History& history, const v1::Choice& row) {
  return std::ranges::any_of(history,
                             [&row](const auto& each) { return IsSameDecision(each, row); });
}

// Oldest first, each as its latest row.
History DecisionsOf(History history) {
  std::erase_if(history, [](const v1::Choice& each) { return !each.has_config(); });
  history.erase(std::unique(history.begin(), history.end(), IsSameDecision), history.end());
  std::ranges::reverse(history);
  return history;
}

// What the backup has decided since, if it knows of all that was decided here.
History Continuation(const History& here, const History& backup) {
  const History own = DecisionsOf(here);
  const History theirs = DecisionsOf(backup);
  const auto [own_rest, their_rest] = std::ranges::mismatch(own, theirs, IsSameDecision);
  return own_rest == own.end() ? History(their_rest, theirs.end()) : History();
}

// The backup's standing revocations that are news here, oldest first.
History NewRevocations(const History& here, const History& backup) {
  History rows;
  std::set<std::string> seen;
  for (const v1::Choice& row : backup) {
    const std::string& config = row.config().text();
    if (seen.insert(config).second && row.revoked() && !Has(here, row) &&
        !IsRevokedIn(here, config)) {
      rows.insert(rows.begin(), row);
    }
  }
  return rows;
}

bool IsRenewalOf(const v1::Choice& later, const v1::Choice& choice) {
  return IsSameDecision(later, choice) && later.kernel_revision() > choice.kernel_revision();
}

}  // namespace

v1::Choice ParseRow(const std::string& message) {
  v1::Choice choice;
  if (!choice.ParseFromString(message)) return {};
  RestoreFamilies(choice);
  return choice;
}

History ParseHistory(const std::vector<std::string>& messages) {
  History history;
  for (const std::string& message : messages) history.push_back(ParseRow(message));
  return history;
}

bool IsSameDecision(const v1::Choice& a, const v1::Choice& b) {
  return a.config().text() == b.config().text() && a.unix_ms() == b.unix_ms() &&
         a.pinned() == b.pinned() && a.revoked() == b.revoked();
}

bool IsRevokedIn(const History& history, absl::string_view config) {
  const auto latest = std::ranges::find_if(history, [config](const v1::Choice& each) {
    return IsSameConfig(each.config().text(), config);
  });
  return latest != history.end() && latest->revoked();
}

std::optional<v1::Choice> Predecessor(const v1::Choice& revoked, const History& history) {
  std::set<std::string> barred = {"", revoked.config().text()};
  for (v1::Choice choice : history) {
    if (choice.revoked()) barred.insert(choice.config().text());
    if (std::ranges::any_of(barred, std::bind_front(IsSameConfig, choice.config().text())))
      continue;
    // A user's kernel may have been verified against answers that were corrected since.
    if (revoked.problem().has_kernel() &&
        choice.environment().source_hash() != revoked.environment().source_hash()) {
      continue;
    }
    choice.clear_pinned();
    return choice;
  }
  return std::nullopt;
}

History RowsToRestore(const History& here, const History& backup,
                      absl::FunctionRef<bool(const v1::Choice&)> is_held) {
  const v1::Choice current = here.empty() ? v1::Choice() : here.front();
  const bool is_pinned = current.pinned() && !current.revoked();
  if (History rows = Continuation(here, backup); !rows.empty()) {
    if (!is_pinned && is_held(rows.back())) rows.back().clear_pinned();
    return rows;
  }
  if (backup.empty() || is_pinned) return {};
  History rows = NewRevocations(here, backup);
  const auto may_serve = [&](const v1::Choice& choice) {
    const std::string& config = choice.config().text();
    return !config.empty() && !choice.revoked() && !IsRevokedIn(here, config) &&
           !IsRevokedIn(rows, config);
  };
  v1::Choice served = backup.front();
  if (served.pinned() && (Has(here, served) || is_held(served))) served.clear_pinned();
  if (!may_serve(served) || IsRenewalOf(current, served)) served = current;
  if (may_serve(served) && !(rows.empty() && IsSame(served, current))) rows.push_back(served);
  return rows;
}

}  // namespace hone
