#include "tuning_db/connection.h"

#include <sqlite3.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"

namespace hone::sql {
namespace {

constexpr int kLockWaitMs = 2000;

// SQLite takes a null pointer for NULL, and an empty view may hold one.
const char* NeverNull(absl::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

struct Binder {
  int operator()(int64_t value) const { return sqlite3_bind_int64(statement, position, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, position, value); }
  int operator()(absl::string_view text) const {
    return sqlite3_bind_text64(statement, position, NeverNull(text), text.size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  int operator()(Blob blob) const {
    return sqlite3_bind_blob64(statement, position, NeverNull(blob.bytes), blob.bytes.size(),
                               SQLITE_STATIC);
  }

  sqlite3_stmt* statement;
  int position;
};

}  // namespace

int64_t Row::Integer(int column) const { return sqlite3_column_int64(statement_, column); }

double Row::Real(int column) const { return sqlite3_column_double(statement_, column); }

absl::string_view Row::Bytes(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(const std::filesystem::path& path,
                                                             Mode mode) {
  // Absolute, since SQLite gives names such as ":memory:" and "file:x" meanings of its own.
  std::error_code ignored;
  std::unique_ptr<Connection> connection(new Connection(std::filesystem::absolute(path, ignored)));
  const std::string uri = absl::StrCat(
      "file://", absl::StrReplaceAll(connection->path_, {{"%", "%25"}, {"?", "%3f"}, {"#", "%23"}}),
      mode == Mode::kImmutable ? "?immutable=1" : "");
  const int flags = (mode == Mode::kWrite ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) |
                    SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI;
  HONE_RETURN_IF_ERROR(
      connection->StatusOf(sqlite3_open_v2(uri.c_str(), &connection->handle_, flags, nullptr)));
  sqlite3_busy_timeout(connection->handle_, kLockWaitMs);
  sqlite3_db_config(connection->handle_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  return connection;
}

Connection::~Connection() {
  for (const auto& [text, statement] : prepared_) sqlite3_finalize(statement);
  sqlite3_close(handle_);
}

void Connection::AllowCheckpoints() {
  sqlite3_db_config(handle_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
}

absl::Status Connection::RunScript(const std::string& script) {
  return StatusOf(sqlite3_exec(handle_, script.c_str(), nullptr, nullptr, nullptr));
}

absl::Status Connection::Run(absl::string_view statement, Parameters parameters, RowVisitor visit) {
  sqlite3_stmt*& kept = prepared_[statement];
  if (kept == nullptr) {
    HONE_RETURN_IF_ERROR(StatusOf(sqlite3_prepare_v2(
        handle_, statement.data(), static_cast<int>(statement.size()), &kept, nullptr)));
  }
  sqlite3_stmt* const prepared = kept;
  const absl::Cleanup reset = [prepared] { sqlite3_reset(prepared); };
  int position = 0;
  for (const auto& parameter : parameters) {
    HONE_RETURN_IF_ERROR(StatusOf(std::visit(Binder{prepared, ++position}, parameter)));
  }
  int code = sqlite3_step(prepared);
  for (; code == SQLITE_ROW; code = sqlite3_step(prepared)) visit(Row(prepared));
  return StatusOf(code);
}

absl::StatusOr<int64_t> Connection::Integer(absl::string_view statement, Parameters parameters) {
  int64_t value = 0;
  HONE_RETURN_IF_ERROR(Run(statement, parameters, [&](const Row& row) { value = row.Integer(0); }));
  return value;
}

absl::StatusOr<std::string> Connection::Bytes(absl::string_view statement, Parameters parameters) {
  std::string bytes;
  HONE_RETURN_IF_ERROR(Run(statement, parameters, [&](const Row& row) { bytes = row.Copy(0); }));
  return bytes;
}

absl::Status Connection::Define(const char* name, std::string (*function)(absl::string_view)) {
  const auto call = [](sqlite3_context* context, int /*count*/, sqlite3_value** values) {
    const auto* bytes = static_cast<const char*>(sqlite3_value_blob(*values));
    const std::string result = reinterpret_cast<decltype(function)>(sqlite3_user_data(context))(
        {bytes, static_cast<size_t>(sqlite3_value_bytes(*values))});
    sqlite3_result_blob64(context, result.data(), result.size(), SQLITE_TRANSIENT);
  };
  return StatusOf(sqlite3_create_function(handle_, name, 1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                          reinterpret_cast<void*>(function), call, nullptr,
                                          nullptr));
}

absl::Status Connection::Transaction(absl::FunctionRef<absl::Status()> write) {
  HONE_RETURN_IF_ERROR(Run("BEGIN IMMEDIATE"));
  absl::Status status = write();
  if (status.ok()) status = Run("COMMIT");
  // After some errors SQLite has rolled back by itself, and this one fails harmlessly.
  if (!status.ok()) Run("ROLLBACK").IgnoreError();
  return status;
}

absl::Status Connection::CopyTo(Connection& other) {
  sqlite3_backup* const backup = sqlite3_backup_init(other.handle_, "main", handle_, "main");
  if (backup == nullptr) return other.StatusOf(sqlite3_errcode(other.handle_));
  const int code = sqlite3_backup_step(backup, /*nPage=*/-1);
  sqlite3_backup_finish(backup);
  return (code == SQLITE_CORRUPT ? *this : other).StatusOf(code);
}

bool Connection::DiskRefusedWrite() const {
  return last_error_ == SQLITE_FULL || last_error_ == SQLITE_READONLY ||
         last_error_ == SQLITE_CANTOPEN || last_error_ == SQLITE_IOERR;
}

absl::Status Connection::StatusOf(int code) {
  // A rollback after a failure may fail too, with a code that says nothing.
  if (code != SQLITE_OK && code != SQLITE_DONE && code != SQLITE_ERROR) last_error_ = code;
  const auto error = [this](absl::StatusCode status, const auto&... pieces) {
    return absl::Status(status, absl::StrCat("the database ", path_, " ", pieces...));
  };
  switch (code) {
    case SQLITE_OK:
    case SQLITE_DONE:
      return absl::OkStatus();
    case SQLITE_BUSY:
      return error(absl::StatusCode::kFailedPrecondition,
                   "is locked by another program; close that program and try again");
    case SQLITE_FULL:
      return error(absl::StatusCode::kResourceExhausted,
                   "is on a full disk; free some space and try again");
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
      return error(absl::StatusCode::kFailedPrecondition,
                   "is read-only; make it and its folder writable, or name another with --db");
    case SQLITE_IOERR:
      return error(absl::StatusCode::kFailedPrecondition,
                   "cannot be read or written; check its disk for free space, quotas and faults");
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return error(absl::StatusCode::kDataLoss,
                   "is damaged; restore a backup, or name another with --db");
    default:
      return error(absl::StatusCode::kInternal, "refused a statement (", sqlite3_errmsg(handle_),
                   "); if it was edited, restore a backup, or name another with --db");
  }
}

}  // namespace hone::sql
