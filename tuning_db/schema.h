// The tables, and the way from any earlier version of them to this one. See docs/schema.md.
#pragma once

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "support/descriptor.h"
#include "tuning_db/connection.h"

namespace hone::sql {

// Creates the file and its folder if they are missing, and keeps other daemons away from it. The
// lock must outlive every connection: closing any descriptor of a file drops SQLite's own locks.
absl::StatusOr<Descriptor> LockDatabase(const std::filesystem::path& path);

// Reads the header without SQLite, which would replay or checkpoint a foreign file's journal.
bool IsEmptyOrOurs(int descriptor);

// Fails for a version that a newer hone wrote, calling the file `name`.
absl::StatusOr<int64_t> VersionOf(Connection& connection, absl::string_view name);

bool IsCurrent(int64_t version);

// From that version to the current one.
absl::Status Migrate(Connection& connection, int64_t version);

struct Opened {
  std::unique_ptr<Connection> writer;  // Null if the disk takes no writes.
  absl::Status why_no_writer;
  Mode read_mode = Mode::kRead;
};

// Opens a locked database, at the current schema version. A file that is not hone's, or that a
// newer hone wrote, is refused and left as it is.
absl::StatusOr<Opened> OpenAndMigrate(const std::filesystem::path& path, const Descriptor& lock);

}  // namespace hone::sql
