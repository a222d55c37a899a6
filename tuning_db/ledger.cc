// Database's methods for a fleet: what it knows of each problem, and what is still to be told.
#include "support/status.h"
#include "tuning_db/database.h"

namespace hone {
namespace {

using sql::Blob;
using sql::Connection;
using sql::Row;

constexpr const char* kLastNoted = "last noted choice";
constexpr const char* kSetMark = "INSERT OR REPLACE INTO marks (name, value) VALUES (?, ?)";

}  // namespace

absl::StatusOr<std::string> Database::Page(const ProblemKey& problem) {
  const std::lock_guard lock(reader_mutex_);
  return reader_->Bytes("SELECT message FROM ledger WHERE device_class = ? AND problem = ?",
                        {problem.device_class, Blob{problem.message}});
}

absl::Status Database::SavePage(const ProblemKey& problem, absl::string_view message,
                                int64_t own_choice) {
  return WriteRepeatable([&](Connection& connection) {
    if (own_choice > 0)
      HONE_RETURN_IF_ERROR(connection.Run(kSetMark, {kLastNoted, absl::StrCat(own_choice)}));
    return connection.Run(
        "INSERT INTO ledger VALUES (?1, ?2, ?3, ?4, ?4, 1) ON CONFLICT DO UPDATE "
        "SET message = ?3, changes = changes + ?4, unsent = max(unsent, ?4), unsettled = 1",
        {problem.device_class, Blob{problem.message}, Blob{message},
         static_cast<int64_t>(own_choice > 0)});
  });
}

absl::Status Database::MarkSettled(const ProblemKey& problem) {
  return WriteRepeatable(
      "UPDATE ledger SET unsettled = 0 WHERE device_class = ? AND problem = ? AND unsettled",
      {problem.device_class, Blob{problem.message}});
}

absl::Status Database::MarkSent(const UnsentPage& page) {
  return WriteRepeatable(
      "UPDATE ledger SET unsent = 0 WHERE device_class = ? AND problem = ? AND changes = ?",
      {page.problem.device_class, Blob{page.problem.message}, page.changes});
}

absl::Status Database::MarkAllUnsent() {
  return WriteRepeatable("UPDATE ledger SET unsent = 1, changes = changes + 1");
}

absl::StatusOr<std::vector<UnsentPage>> Database::UnsentPages(int64_t limit) {
  const std::lock_guard lock(reader_mutex_);
  return reader_->Rows(
      "SELECT device_class, problem, message, changes FROM ledger WHERE unsent LIMIT ?", {limit},
      [](const Row& row) {
        return UnsentPage{{row.Copy(0), row.Copy(1)}, row.Copy(2), row.Integer(3)};
      });
}

absl::StatusOr<std::vector<std::string>> Database::UnsettledPages() {
  const std::lock_guard lock(reader_mutex_);
  return reader_->Rows("SELECT message FROM ledger WHERE unsettled", {}, sql::FirstColumn);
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
  const std::lock_guard lock(reader_mutex_);
  return reader_->Rows(
      "SELECT id, message, (SELECT message FROM choices WHERE problem_id = c.problem_id AND id < "
      "c.id ORDER BY id DESC) "
      "FROM choices c WHERE NOT adopted AND id > max(?, coalesce((SELECT value + 0 FROM marks "
      "WHERE name = ?), 0)) ORDER BY id LIMIT ?",
      {after_id, kLastNoted, limit},
      [](const Row& row) { return OwnChoice{row.Integer(0), row.Copy(1), row.Copy(2)}; });
}

absl::StatusOr<std::string> Database::Mark(absl::string_view name) {
  const std::lock_guard lock(reader_mutex_);
  return reader_->Bytes("SELECT value FROM marks WHERE name = ?", {name});
}

absl::Status Database::SetMark(absl::string_view name, absl::string_view value) {
  return WriteRepeatable(kSetMark, {name, value});
}

}  // namespace hone
