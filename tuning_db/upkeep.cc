// Database's methods for operators: its size, backups and checks.
#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_replace.h"
#include "support/sha256.h"
#include "support/status.h"
#include "tuning_db/connection.h"
#include "tuning_db/database.h"

namespace hone {
namespace {

using sql::Connection;
using sql::Row;

constexpr size_t kMostFaults = 100;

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

// Ids differ between the two files, so problems are matched by their keys. Choices come last, for
// changes(). A trial's job is unknown here.
constexpr const char* kRestore = R"sql(
INSERT OR IGNORE INTO main.problems (device_class, text, message)
  SELECT device_class, text, message FROM backup.problems ORDER BY id;
INSERT INTO main.binaries SELECT * FROM backup.binaries WHERE chosen
  ON CONFLICT DO UPDATE SET chosen = 1, bytes = excluded.bytes;
INSERT OR REPLACE INTO main.plans SELECT * FROM backup.plans;
INSERT INTO main.trials (problem_id, job_id, config, outcome, time_us, message)
  SELECT here.id, 0, t.config, t.outcome, t.time_us, t.message
  FROM backup.trials t JOIN backup.problems there ON there.id = t.problem_id
                       JOIN main.problems here USING (device_class, text)
  WHERE NOT EXISTS (SELECT 1 FROM main.trials WHERE problem_id = here.id AND message = t.message)
  ORDER BY t.id;
INSERT INTO main.choices (problem_id, message)
  SELECT here.id, c.message
  FROM backup.choices c JOIN backup.problems there ON there.id = c.problem_id
                        JOIN main.problems here USING (device_class, text)
  WHERE c.id IN (SELECT max(id) FROM backup.choices GROUP BY problem_id)
    AND c.message IS NOT
        (SELECT message FROM main.choices WHERE problem_id = here.id ORDER BY id DESC LIMIT 1)
  ORDER BY c.id;
)sql";

using Report = absl::FunctionRef<void(const std::string&)>;

// Only the choices that are served: those that they replaced harm nobody.
absl::Status CheckContents(Connection& connection, Report report) {
  absl::flat_hash_set<std::string> hashes = {""};
  const auto check_file = [&](const Row& row) {
    hashes.emplace(row.Bytes(1));
    if (Sha256Hex(row.Bytes(2)) == row.Bytes(1)) return;
    report(absl::StrCat("the ", row.Bytes(0), " ", row.Bytes(1), " fails its checksum"));
  };
  const auto check_choice = [&](const Row& row) {
    v1::Choice choice;
    if (!v1::Problem().ParseFromString(std::string(row.Bytes(1))) ||
        !choice.ParseFromString(std::string(row.Bytes(2))) ||
        (choice.plan_hash().empty() && !choice.revoked())) {
      return report(absl::StrCat("the choice for ", row.Bytes(0), " cannot be read"));
    }
    for (const std::string& hash :
         {choice.plan_hash(), choice.binary_hash(), choice.alternative().plan_hash(),
          choice.alternative().binary_hash()}) {
      if (!hashes.contains(hash))
        report(absl::StrCat("the choice for ", row.Bytes(0), " lacks the file ", hash));
    }
  };
  // One snapshot, in which a choice has its files. Closing the connection ends it.
  HONE_RETURN_IF_ERROR(connection.Run("BEGIN"));
  HONE_RETURN_IF_ERROR(
      connection.Run("SELECT 'binary', hash, bytes FROM binaries WHERE chosen "
                     "UNION ALL SELECT 'plan', hash, bytes FROM plans",
                     {}, check_file));
  return connection.Run(
      "SELECT text, p.message, c.message FROM choices c JOIN problems p ON p.id = problem_id "
      "WHERE c.id IN (SELECT max(id) FROM choices GROUP BY problem_id)",
      {}, check_choice);
}

absl::Status CheckBackup(const std::filesystem::path& file) {
  if (std::error_code ignored; std::filesystem::is_empty(file, ignored)) {
    return InvalidArgument("it is empty");
  }
  HONE_ASSIGN_OR_RETURN(const auto backup, Database::Open(file));
  HONE_ASSIGN_OR_RETURN(const std::vector<std::string> faults, backup->Check());
  return faults.empty() ? absl::OkStatus() : InvalidArgument(faults.front());
}

}  // namespace

absl::StatusOr<int64_t> Database::Bytes() {
  const std::lock_guard lock(reader_mutex_);
  return reader_->Integer(
      "SELECT (page_count - freelist_count) * page_size "
      "FROM pragma_page_count, pragma_freelist_count, pragma_page_size");
}

absl::Status Database::Prune(int64_t most_bytes) {
  for (bool any_left = true; any_left;) {
    HONE_ASSIGN_OR_RETURN(const int64_t bytes, Bytes());
    if (bytes <= most_bytes) break;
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
absl::Status Database::Backup(const std::filesystem::path& file) {
  HONE_ASSIGN_OR_RETURN(const auto connection, Connection::Open(path_, read_mode_));
  return connection->Run("VACUUM INTO ?", {file.string()});
}

absl::StatusOr<int64_t> Database::Restore(const std::filesystem::path& file) {
  const absl::Cleanup remove_journal = [&file] {
    std::error_code ignored;
    for (const char* suffix : {"-wal", "-shm"})
      std::filesystem::remove(file.string() + suffix, ignored);
  };
  if (const absl::Status status = CheckBackup(file); !status.ok()) {
    // The caller does not know this file's name, and the usual advice is for the daemon's own.
    const std::string cause =
        absl::StrReplaceAll(status.message().substr(0, status.message().find(';')),
                            {{"the database " + file.string(), "it"}, {file.string(), "it"}});
    return InvalidArgument("cannot restore the backup: ", cause);
  }
  if (writer_ == nullptr) return writable();
  const std::lock_guard lock(writer_mutex_);
  HONE_RETURN_IF_ERROR(writer_->Run("ATTACH ? AS backup", {file.string()}));
  const absl::Cleanup detach = [this] { writer_->Run("DETACH backup").IgnoreError(); };
  HONE_RETURN_IF_ERROR(writer_->Transaction([this] { return writer_->RunScript(kRestore); }));
  return writer_->Integer("SELECT changes()");
}

absl::StatusOr<std::vector<std::string>> Database::Check() {
  HONE_ASSIGN_OR_RETURN(const auto connection, Connection::Open(path_, read_mode_));
  std::vector<std::string> faults;
  const auto report = [&faults](const auto&... pieces) {
    if (faults.size() < kMostFaults) faults.push_back(absl::StrCat(pieces...));
  };
  absl::Status status = connection->Run("PRAGMA integrity_check", {}, [&](const Row& row) {
    if (row.Bytes(0) != "ok") report(row.Bytes(0));
  });
  status.Update(connection->Run("PRAGMA foreign_key_check", {}, [&](const Row& row) {
    report("row ", row.Integer(1), " of ", row.Bytes(0), " refers to none in ", row.Bytes(2));
  }));
  status.Update(CheckContents(*connection, report));
  if (absl::IsDataLoss(status)) {
    report(status.message());
  } else if (!status.ok()) {
    return status;
  }
  return faults;
}

}  // namespace hone
