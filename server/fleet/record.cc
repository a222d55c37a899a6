#include "server/fleet/record.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "support/status.h"

namespace hone::fleet {
namespace {

// Far from overflowing, however often they rise.
constexpr uint64_t kMaxCount = uint64_t{1} << 62;

// A revocation outranks whatever was done in ignorance of it, and then so does a pin.
auto VersionOf(const Entry& entry) {
  const v1::Choice& choice = entry.choice();
  return std::tuple(entry.revocations(), entry.pins(), entry.stamp(), choice.unix_ms(),
                    choice.time_us(), choice.node(), choice.caller());
}

void SetOdd(bool odd, uint64_t& count) { count += (count % 2 == 1) == odd ? 0 : 1; }

Entry Changed(Entry entry, bool revoked, bool pinned) {
  uint64_t revocations = entry.revocations();
  uint64_t pins = entry.pins();
  SetOdd(revoked, revocations);
  SetOdd(pinned, pins);
  entry.set_revocations(revocations);
  entry.set_pins(pins);
  return entry;
}

v1::Choice EvidenceOf(v1::Choice choice, const std::string& name) {
  choice.clear_problem();
  choice.clear_device_class();
  choice.clear_binary_hash();
  choice.clear_plan_hash();
  choice.clear_kernel_revision();
  choice.clear_pinned();
  choice.clear_revoked();
  if (choice.has_alternative()) {
    choice.mutable_alternative()->clear_binary_hash();
    choice.mutable_alternative()->clear_plan_hash();
  }
  if (choice.node().empty()) choice.set_node(name);
  return choice;
}

bool MergeEntry(const Entry& entry, Record& record) {
  auto& entries = *record.mutable_entries();
  const int at = static_cast<int>(std::ranges::count_if(
      entries, [&](const Entry& each) { return ConfigOf(each) < ConfigOf(entry); }));
  if (at < entries.size() && ConfigOf(entries[at]) == ConfigOf(entry)) {
    if (VersionOf(entry) <= VersionOf(entries[at])) return false;
    entries[at] = entry;
  } else {
    *entries.Add() = entry;
    std::rotate(entries.begin() + at, entries.end() - 1, entries.end());
  }
  return true;
}

}  // namespace

const std::string& ServedAs(const Page& page, const Entry& entry) {
  const auto other = page.served_as().find(ConfigOf(entry));
  return other == page.served_as().end() ? ConfigOf(entry) : other->second;
}

absl::StatusOr<Problem> CheckRecord(const Record& record) {
  if (record.device_class().arch().empty()) return InvalidArgument("it names no class of devices");
  for (const Entry& entry : record.entries()) {
    const double time_us = entry.choice().time_us();
    if (ConfigOf(entry).empty() || !std::isfinite(time_us) || time_us < 0 ||
        std::max({entry.revocations(), entry.pins(), entry.stamp()}) > kMaxCount)
      return InvalidArgument("an entry lacks a config, or has a number out of range");
  }
  return ProblemFromProto(record.problem());
}

bool Merge(const Record& other, Record& record) {
  bool changed = false;
  for (const Entry& entry : other.entries()) changed |= MergeEntry(entry, record);
  return changed;
}

const Entry* Best(const Record& record, absl::FunctionRef<bool(const Entry&)> can_serve) {
  const auto rank = [](const Entry& entry) { return std::pair(IsPinned(entry), entry.stamp()); };
  const Entry* best = nullptr;
  for (const Entry& entry : record.entries()) {
    if (!IsRevoked(entry) && can_serve(entry) && (best == nullptr || rank(entry) > rank(*best)))
      best = &entry;
  }
  return best;
}

void Note(const v1::Choice& choice, const v1::Choice& previous, const std::string& name,
          Page& page) {
  const std::string& config = choice.config().text();
  const bool releases = previous.pinned() && !previous.revoked() && !choice.pinned() &&
                        previous.config().text() == config;
  Entry entry;
  uint64_t stamp = std::clamp<int64_t>(choice.unix_ms(), 0, kMaxCount);
  bool is_new_evidence = true;
  for (Entry& each : *page.mutable_record()->mutable_entries()) {
    stamp = std::max(stamp, each.stamp() + 1);
    // Pins that nodes set in ignorance of each other all go with one release.
    if (releases) each = Changed(each, IsRevoked(each), false);
    const bool is_served =
        ServedAs(page, each) == config && each.choice().unix_ms() == choice.unix_ms();
    if (is_served || (is_new_evidence && ConfigOf(each) == config)) entry = each;
    is_new_evidence &= !is_served;
  }
  if (is_new_evidence) {
    *entry.mutable_choice() = EvidenceOf(choice, name);
    page.mutable_served_as()->erase(config);
  }
  entry.mutable_choice()->set_caller(choice.caller());
  entry.set_stamp(stamp);
  MergeEntry(
      Changed(entry, choice.revoked(), !choice.revoked() && (choice.pinned() || IsPinned(entry))),
      *page.mutable_record());
}

}  // namespace hone::fleet
