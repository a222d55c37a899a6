#include "tuning_db/backup_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "absl/strings/str_replace.h"
#include "support/files.h"
#include "support/status.h"
#include "tuning_db/check.h"
#include "tuning_db/schema.h"

namespace hone {
namespace {

// A journal would need the file's name.
constexpr const char* kNoJournal = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF";

absl::Status Unwritable() {
  return ResourceExhausted("cannot write in honed's $TMPDIR: ",
                           std::generic_category().message(errno));
}

}  // namespace

// SQLite opens files by name alone, and reads nothing before the first statement.
absl::StatusOr<BackupFile> BackupFile::Create() {
  std::error_code error;
  std::string name = std::filesystem::temp_directory_path(error) / "hone-backup-XXXXXX";
  if (error)
    return absl::FailedPreconditionError("honed's $TMPDIR is unusable: " + error.message());
  BackupFile file;
  file.descriptor_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
  if (!file.descriptor_.ok()) return Unwritable();
  auto connection = sql::Connection::Open(name);
  unlink(name.c_str());
  HONE_ASSIGN_OR_RETURN(file.connection_, std::move(connection));
  return file;
}

absl::Status BackupFile::CopyFrom(sql::Connection& database) {
  HONE_RETURN_IF_ERROR(connection_->RunScript(kNoJournal));
  HONE_RETURN_IF_ERROR(database.CopyTo(*connection_));
  return LeaveWalMode();
}

absl::Status BackupFile::Read(absl::FunctionRef<bool(absl::string_view)> take) const {
  return ReadBlocks(PathOfDescriptor(descriptor_.get()), take);
}

absl::Status BackupFile::Append(absl::string_view bytes) const {
  return WriteAll(descriptor_.get(), bytes) ? absl::OkStatus() : Unwritable();
}

// The header's two format versions say so, and SQLite's manual has them set by hand like this.
absl::Status BackupFile::LeaveWalMode() const {
  constexpr off_t kFormatVersions = 18;
  return pwrite(descriptor_.get(), "\1\1", 2, kFormatVersions) == 2 ? absl::OkStatus()
                                                                    : Unwritable();
}

absl::Status BackupFile::Open() {
  const absl::Status status = MigrateAndCheck();
  if (status.ok()) return status;
  // The caller does not know this file's name, and the usual advice is for the daemon's own.
  return InvalidArgument("cannot restore the backup: ",
                         absl::StrReplaceAll(status.message().substr(0, status.message().find(';')),
                                             {{"the database " + connection_->path(), "it"}}));
}

absl::Status BackupFile::MigrateAndCheck() {
  if (lseek(descriptor_.get(), 0, SEEK_END) == 0) return InvalidArgument("it is empty");
  if (!sql::IsEmptyOrOurs(descriptor_.get())) return InvalidArgument("it is not a hone database");
  HONE_RETURN_IF_ERROR(LeaveWalMode());
  HONE_RETURN_IF_ERROR(connection_->RunScript(kNoJournal));
  HONE_ASSIGN_OR_RETURN(const int64_t version, sql::VersionOf(*connection_, connection_->path()));
  HONE_RETURN_IF_ERROR(sql::Migrate(*connection_, version));
  HONE_ASSIGN_OR_RETURN(const std::vector<std::string> faults, sql::Check(*connection_));
  return faults.empty() ? absl::OkStatus() : InvalidArgument(faults.front());
}

}  // namespace hone
