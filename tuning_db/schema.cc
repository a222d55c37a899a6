#include "tuning_db/schema.h"

#include <unistd.h>

#include <array>
#include <string>

#include "absl/strings/match.h"
#include "support/defaults.h"
#include "support/files.h"
#include "support/status.h"
#include "tuning_db/change_keys.h"

namespace hone::sql {
namespace {

constexpr int64_t kApplicationId = 0x686f6e65;
constexpr absl::string_view kApplicationIdBytes = "hone";
constexpr size_t kApplicationIdOffset = 68;
constexpr int64_t kKeptJournalBytes = 64 << 20;

constexpr const char* kFirstTables = R"sql(
CREATE TABLE problems (
  id           INTEGER PRIMARY KEY,
  device_class TEXT NOT NULL,
  text         TEXT NOT NULL,
  message      BLOB NOT NULL,
  UNIQUE (device_class, text)
);
CREATE TABLE trials (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  problem_id INTEGER NOT NULL REFERENCES problems,
  job_id     INTEGER NOT NULL,
  config     TEXT NOT NULL,
  outcome    TEXT NOT NULL,
  time_us    REAL NOT NULL,
  message    BLOB NOT NULL
);
CREATE INDEX trials_by_problem ON trials (problem_id);
CREATE TABLE choices (
  id         INTEGER PRIMARY KEY,
  problem_id INTEGER NOT NULL REFERENCES problems,
  message    BLOB NOT NULL
);
CREATE INDEX choices_by_problem ON choices (problem_id);
CREATE TABLE binaries (
  hash   TEXT PRIMARY KEY,
  chosen INTEGER NOT NULL,
  bytes  BLOB NOT NULL
);
CREATE TABLE plans (
  hash  TEXT PRIMARY KEY,
  bytes BLOB NOT NULL
);
CREATE TABLE builds (
  key         TEXT PRIMARY KEY,
  binary_hash TEXT NOT NULL REFERENCES binaries,
  registers   INTEGER NOT NULL,
  spill_bytes INTEGER NOT NULL,
  serialized  INTEGER NOT NULL
);
CREATE INDEX builds_by_binary ON builds (binary_hash);
CREATE TABLE jobs (
  id      INTEGER PRIMARY KEY AUTOINCREMENT,
  message BLOB NOT NULL
);
)sql";

constexpr const char* kFleetTables = R"sql(
ALTER TABLE choices ADD COLUMN adopted INTEGER NOT NULL DEFAULT 0;
CREATE TABLE ledger (
  device_class TEXT NOT NULL,
  problem      TEXT NOT NULL,
  message      BLOB NOT NULL,
  changes      INTEGER NOT NULL,
  unsent       INTEGER NOT NULL,
  unsettled    INTEGER NOT NULL,
  PRIMARY KEY (device_class, problem)
);
CREATE INDEX ledger_unsent ON ledger (unsent) WHERE unsent;
CREATE INDEX ledger_unsettled ON ledger (unsettled) WHERE unsettled;
CREATE TABLE marks (
  name  TEXT PRIMARY KEY,
  value TEXT NOT NULL
);
)sql";

constexpr const char* kSymbolsOfBuilds =
    "ALTER TABLE builds ADD COLUMN symbols TEXT NOT NULL DEFAULT ''";

// Entry i takes a database from version i to version i + 1. A released entry never changes.
constexpr std::array<absl::Status (*)(Connection&), 4> kMigrations = {
    [](Connection& connection) { return connection.RunScript(kFirstTables); },
    [](Connection& connection) { return connection.RunScript(kFleetTables); }, ChangeKeys,
    [](Connection& connection) { return connection.RunScript(kSymbolsOfBuilds); }};

constexpr auto kSchemaVersion = static_cast<int64_t>(kMigrations.size());
// From this version on, choices can be served from a file that cannot be migrated.
constexpr int64_t kOldestReadableVersion = 2;

// SQLite gives new journals the database's mode.
void MakePrivate(const std::filesystem::path& path) {
  using std::filesystem::perms;
  for (const char* suffix : {"", "-wal", "-shm"}) {
    std::error_code ignored;  // Absent, or another user's to decide on.
    std::filesystem::permissions(std::filesystem::canonical(path, ignored).string() + suffix,
                                 perms::group_all | perms::others_all,
                                 std::filesystem::perm_options::remove, ignored);
  }
}

absl::Status MakeWritable(Connection& connection, const std::filesystem::path& path) {
  HONE_ASSIGN_OR_RETURN(const int64_t version, VersionOf(connection, path.string()));
  MakePrivate(path);
  HONE_RETURN_IF_ERROR(connection.RunScript(
      "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA cache_size = 128"));
  // Before WAL mode begins, so that the application id is in the file itself. With nothing to
  // migrate, the statement that changes nothing still shows that the file can be written.
  const auto migrate = [&] {
    HONE_RETURN_IF_ERROR(Migrate(connection, version));
    return connection.Run("DELETE FROM jobs WHERE id < 0");
  };
  HONE_RETURN_IF_ERROR(connection.Transaction(migrate));
  HONE_RETURN_IF_ERROR(connection.RunScript(
      absl::StrCat("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = ", kKeptJournalBytes)));
  connection.AllowCheckpoints();
  return absl::OkStatus();
}

}  // namespace

bool IsEmptyOrOurs(int descriptor) {
  std::string header(kApplicationIdOffset + kApplicationIdBytes.size(), '\0');
  return pread(descriptor, header.data(), header.size(), 0) == 0 ||
         (absl::StartsWith(header, kSqliteMagic) && absl::EndsWith(header, kApplicationIdBytes));
}

absl::StatusOr<int64_t> VersionOf(Connection& connection, absl::string_view name) {
  HONE_ASSIGN_OR_RETURN(const int64_t version, connection.Integer("PRAGMA user_version"));
  if (version >= 0 && version <= kSchemaVersion) return version;
  return absl::FailedPreconditionError(
      absl::StrCat("the database ", name, " has schema version ", version,
                   ", from a newer hone; this one reads up to ", kSchemaVersion,
                   " and left it as it is; upgrade hone, or name another database with --db"));
}

bool IsCurrent(int64_t version) { return version == kSchemaVersion; }

absl::Status Migrate(Connection& connection, int64_t version) {
  if (IsCurrent(version)) return absl::OkStatus();
  for (; version < kSchemaVersion; ++version) {
    HONE_RETURN_IF_ERROR(kMigrations.at(version)(connection));
  }
  return connection.RunScript(absl::StrCat("PRAGMA application_id = ", kApplicationId,
                                           "; PRAGMA user_version = ", kSchemaVersion));
}

absl::StatusOr<Descriptor> LockDatabase(const std::filesystem::path& path) {
  const auto unusable = [&path](absl::string_view reason) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot write the database ", path.string(), ": ", reason,
                     "; make it and its folder writable, or name another with --db"));
  };
  std::error_code error;
  if (std::filesystem::exists(path, error) && !std::filesystem::is_regular_file(path, error)) {
    return absl::FailedPreconditionError(
        absl::StrCat(path.string(), " is not a regular file; name a database file with --db"));
  }
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
  if (error) return unusable(error.message());
  const bool only_readable = access(path.c_str(), R_OK) == 0 && access(path.c_str(), W_OK) != 0;
  absl::StatusOr<Descriptor> lock = LockFile(path, /*writable=*/!only_readable);
  if (absl::IsAlreadyExists(lock.status())) {
    return absl::FailedPreconditionError(
        absl::StrCat("another honed is using the database ", path.string(),
                     "; use that daemon, stop it, or name another database with --db"));
  }
  if (!lock.ok()) return unusable(lock.status().message());
  return lock;
}

absl::StatusOr<Opened> OpenAndMigrate(const std::filesystem::path& path, const Descriptor& lock) {
  if (!IsEmptyOrOurs(lock.get())) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.string(), " is not a hone database, and was left as it is; name another with --db"));
  }
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<Connection> writer, Connection::Open(path));
  const absl::Status status = MakeWritable(*writer, path);
  if (status.ok()) return Opened{std::move(writer)};
  if (!writer->DiskRefusedWrite()) return status;
  writer.reset();

  // Without its journal, a file is whole only if the journal is empty.
  std::error_code absent;
  const bool has_journal =
      std::filesystem::file_size(path.string() + "-wal", absent) > 0 && !absent;
  const Mode mode = has_journal ? Mode::kRead : Mode::kImmutable;
  HONE_ASSIGN_OR_RETURN(const auto reader, Connection::Open(path, mode));
  if (reader->Integer("PRAGMA user_version").value_or(0) < kOldestReadableVersion) return status;
  return Opened{
      nullptr, {status.code(), absl::StrCat(status.message(), "; then restart honed")}, mode};
}

}  // namespace hone::sql
