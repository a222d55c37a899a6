#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "support/descriptor.h"
#include "tuning_db/connection.h"

namespace hone {

// A backup on its way to or from a client. It is in $TMPDIR, since a backup is most wanted when the
// database's disk is full or failing. It has no name there, so a daemon that is killed leaves
// nothing behind.
class BackupFile {
 public:
  static absl::StatusOr<BackupFile> Create();

  absl::Status CopyFrom(sql::Connection& database);
  // Gives `take` the file in blocks, until it returns false.
  absl::Status Read(absl::FunctionRef<bool(absl::string_view)> take) const;

  absl::Status Append(absl::string_view bytes) const;
  // Migrates and checks what was appended. INVALID_ARGUMENT if it is no sound backup.
  absl::Status Open();
  sql::Connection& connection() { return *connection_; }

 private:
  BackupFile() = default;

  absl::Status LeaveWalMode() const;
  absl::Status MigrateAndCheck();

  Descriptor descriptor_;
  std::unique_ptr<sql::Connection> connection_;
};

}  // namespace hone
