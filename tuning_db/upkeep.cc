// Database's methods for operators: its size, backups and checks.
#include "support/status.h"
#include "tuning_db/backup_file.h"
#include "tuning_db/check.h"
#include "tuning_db/database.h"

namespace hone {
namespace {

using sql::Connection;

// The oldest tenth of each.
constexpr const char* kPrune = R"sql(
DELETE FROM trials WHERE id IN (
  SELECT id FROM trials ORDER BY id LIMIT (SELECT count(*) + 9 FROM trials) / 10);
DELETE FROM builds WHERE rowid IN (
  SELECT rowid FROM builds ORDER BY rowid LIMIT (SELECT count(*) + 9 FROM builds) / 10);
DELETE FROM binaries WHERE NOT chosen AND hash NOT IN (SELECT binary_hash FROM builds);
DELETE FROM problems WHERE NOT EXISTS (SELECT 1 FROM trials WHERE problem_id = problems.id)
                       AND NOT EXISTS (SELECT 1 FROM choices WHERE problem_id = problems.id);
)sql";

}  // namespace

absl::StatusOr<int64_t> Database::Bytes() {
  const std::lock_guard lock(reader_mutex_);
  return reader_->Integer(
      "SELECT (page_count - freelist_count) * page_size "
      "FROM pragma_page_count, pragma_freelist_count, pragma_page_size");
}

absl::Status Database::Prune(int64_t max_bytes) {
  for (bool any_left = true; any_left;) {
    HONE_ASSIGN_OR_RETURN(const int64_t bytes, Bytes());
    if (bytes <= max_bytes) break;
    const auto prune = [&](Connection& connection) {
      HONE_RETURN_IF_ERROR(connection.RunScript(kPrune));
      HONE_ASSIGN_OR_RETURN(any_left, connection.Integer("SELECT EXISTS (SELECT 1 FROM trials) OR "
                                                         "EXISTS (SELECT 1 FROM builds)"));
      return absl::OkStatus();
    };
    HONE_RETURN_IF_ERROR(Write(prune));
  }
  return absl::OkStatus();
}

absl::Status Database::TryWriting() {
  return Write([](Connection& connection) {
    HONE_ASSIGN_OR_RETURN(const int64_t version, connection.Integer("PRAGMA user_version"));
    return connection.RunScript(absl::StrCat("PRAGMA user_version = ", version));
  });
}

// Long reads have a connection of their own, so that they hold up no other.
absl::Status Database::Backup(BackupFile& file) {
  HONE_ASSIGN_OR_RETURN(const auto connection, Connection::Open(path_, read_mode_));
  return file.CopyFrom(*connection);
}

absl::StatusOr<std::vector<std::string>> Database::Check() {
  HONE_ASSIGN_OR_RETURN(const auto connection, Connection::Open(path_, read_mode_));
  return sql::Check(*connection);
}

}  // namespace hone
