// Database's methods for a fleet: what it knows of each problem, and what is still to be told.
#include "support/status.h"
#include "tuning_db/connection.h"
#include "tuning_db/database.h"

namespace hone {
namespace {

using sql::Blob;
using sql::Connection;
using sql::Row;

constexpr const char* kLastNoted = "last noted choice";

absl::Status WriteMark(Connection& connection, absl::string_view name, absl::string_view value) {
  return connection.Run("INSERT OR REPLACE INTO marks (name, value) VALUES (?, ?)", {name, value});
}

}  // namespace

absl::StatusOr<std::string> Database::Page(const ProblemKey& problem) {
  std::string message;
  const std::lock_guard lock(reader_mutex_);
  HONE_RETURN_IF_ERROR(
      reader_->Run("SELECT message FROM ledger WHERE device_class = ? AND problem = ?",
                   {problem.device_class, Blob{problem.message}},
                   [&](const Row& row) { message = std::string(row.Bytes(0)); }));
  return message;
}

absl::Status Database::SavePage(const ProblemKey& problem, absl::string_view message,
                                int64_t own_choice) {
  return WriteRepeatable([&](Connection& connection) {
    if (own_choice > 0)
      HONE_RETURN_IF_ERROR(WriteMark(connection, kLastNoted, absl::StrCat(own_choice)));
    return connection.Run(
        "INSERT INTO ledger VALUES (?1, ?2, ?3, ?4, ?4, 1) ON CONFLICT DO UPDATE "
        "SET message = ?3, changes = changes + ?4, unsent = max(unsent, ?4), unsettled = 1",
        {problem.device_class, Blob{problem.message}, Blob{message},
         static_cast<int64_t>(own_choice > 0)});
  });
}

absl::Status Database::MarkSettled(const ProblemKey& problem) {
  return WriteRepeatable([&](Connection& connection) {
    return connection.Run(
        "UPDATE ledger SET unsettled = 0 WHERE device_class = ? AND problem = ? AND unsettled",
        {problem.device_class, Blob{problem.message}});
  });
}

absl::Status Database::MarkSent(const UnsentPage& page) {
  return WriteRepeatable([&](Connection& connection) {
    return connection.Run(
        "UPDATE ledger SET unsent = 0 WHERE device_class = ? AND problem = ? AND changes = ?",
        {page.problem.device_class, Blob{page.problem.message}, page.changes});
  });
}

absl::Status Database::MarkAllUnsent() {
  return WriteRepeatable([](Connection& connection) {
    return connection.Run("UPDATE ledger SET unsent = 1, changes = changes + 1");
  });
}

absl::StatusOr<std::vector<UnsentPage>> Database::UnsentPages(int64_t limit) {
  std::vector<UnsentPage> pages;
  const std::lock_guard lock(reader_mutex_);
  HONE_RETURN_IF_ERROR(reader_->Run(
      "SELECT device_class, problem, message, changes FROM ledger WHERE unsent LIMIT ?", {limit},
      [&](const Row& row) {
        pages.push_back({{std::string(row.Bytes(0)), std::string(row.Bytes(1))},
                         std::string(row.Bytes(2)),
                         row.Integer(3)});
      }));
  return pages;
}

absl::StatusOr<std::vector<std::string>> Database::UnsettledPages() {
  std::vector<std::string> messages;
  const std::lock_guard lock(reader_mutex_);
  HONE_RETURN_IF_ERROR(reader_->Run("SELECT message FROM ledger WHERE unsettled", {},
                                    [&](const Row& row) { messages.emplace_back(row.Bytes(0)); }));
  return messages;
}

absl::StatusOr<LedgerCounts> Database::CountLedger() {
  LedgerCounts counts;
  const std::lock_guard lock(reader_mutex_);
  HONE_RETURN_IF_ERROR(
      reader_->Run("SELECT (SELECT count(*) FROM ledger WHERE unsent), (SELECT count(*) FROM "
                   "ledger WHERE unsettled)",
                   {}, [&](const Row& row) { counts = {row.Integer(0), row.Integer(1)}; }));
  return counts;
}

absl::StatusOr<std::vector<OwnChoice>> Database::UnnotedChoices(int64_t after_id, int64_t limit) {
  std::vector<OwnChoice> choices;
  const std::lock_guard lock(reader_mutex_);
  HONE_RETURN_IF_ERROR(reader_->Run(
      "SELECT id, message, (SELECT message FROM choices WHERE problem_id = c.problem_id AND id < "
      "c.id ORDER BY id DESC) "
      "FROM choices c WHERE NOT adopted AND id > max(?, coalesce((SELECT value + 0 FROM marks "
      "WHERE name = ?), 0)) ORDER BY id LIMIT ?",
      {after_id, kLastNoted, limit}, [&](const Row& row) {
        choices.push_back({row.Integer(0), std::string(row.Bytes(1)), std::string(row.Bytes(2))});
      }));
  return choices;
}

absl::StatusOr<std::string> Database::Mark(absl::string_view name) {
  std::string value;
  const std::lock_guard lock(reader_mutex_);
  HONE_RETURN_IF_ERROR(reader_->Run("SELECT value FROM marks WHERE name = ?", {name},
                                    [&](const Row& row) { value = std::string(row.Bytes(0)); }));
  return value;
}

absl::Status Database::SetMark(absl::string_view name, absl::string_view value) {
  return WriteRepeatable(
      [&](Connection& connection) { return WriteMark(connection, name, value); });
}

}  // namespace hone
