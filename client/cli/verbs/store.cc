#include <filesystem>
#include <iostream>

#include "client/cli/output/json.h"
#include "client/cli/output/output_file.h"
#include "client/cli/session.h"
#include "client/cli/verbs/verbs.h"
#include "support/defaults.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::cli {

namespace {

// SQLite reads a journal beside a database as a part of it.
std::string JournalOf(const std::string& file) { return file + "-wal"; }

// A private daemon would make an empty database, and find it sound.
absl::StatusOr<Session> OpenExisting(const Arguments& arguments) {
  const std::filesystem::path database = arguments.database.empty()
                                             ? DefaultDatabasePath()
                                             : std::filesystem::path(arguments.database);
  if (std::error_code ignored; arguments.local && !std::filesystem::exists(database, ignored)) {
    return InvalidArgument("--db: there is no database at ", database.string());
  }
  return Session::Open(arguments);
}

}  // namespace

absl::Status Backup(const Arguments& arguments) {
  std::error_code ignored;
  for (const std::string& file : {arguments.file, JournalOf(arguments.file)}) {
    if (std::filesystem::exists(file, ignored))
      return InvalidArgument(file, " exists, and a backup replaces nothing; name a new file");
  }
  HONE_RETURN_IF_ERROR(CheckNotOfStore(arguments, "backup", arguments.file));
  HONE_ASSIGN_OR_RETURN(const Session session, OpenExisting(arguments));
  HONE_RETURN_IF_ERROR(session.connection().Backup(arguments.file));
  const auto bytes = static_cast<int64_t>(std::filesystem::file_size(arguments.file, ignored));
  PrintEither(arguments.json, {{"file", arguments.file}, {"bytes", bytes}}, "Wrote ",
              WithCommas(bytes), " bytes to ", OneLine(arguments.file));
  return absl::OkStatus();
}

absl::Status Restore(const Arguments& arguments) {
  const std::string journal = JournalOf(arguments.file);
  if (std::error_code absent; std::filesystem::file_size(journal, absent) > 0 && !absent) {
    return InvalidArgument("part of ", arguments.file, " is in ", journal,
                           "; first make a backup of it, with `hone --local --db ", arguments.file,
                           " backup` or through its daemon");
  }
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  HONE_ASSIGN_OR_RETURN(const auto response, session.connection().Restore(arguments.file));
  std::cout << (arguments.json ? Json(response)
                               : "Restored " + Counted(response.choices(), "choice"))
            << "\n";
  return absl::OkStatus();
}

absl::Status Check(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const Session session, OpenExisting(arguments));
  HONE_ASSIGN_OR_RETURN(const auto response, session.connection().CheckStore());
  if (arguments.json) {
    std::cout << Json(response) << "\n";
  } else {
    for (const std::string& fault : response.faults()) std::cout << OneLine(fault) << "\n";
    if (response.faults().empty()) std::cout << "The store is sound.\n";
  }
  if (response.faults().empty()) return absl::OkStatus();
  return absl::DataLossError(
      "the store is damaged; stop honed, move the database aside, start it, and `hone restore` a "
      "backup");
}

}  // namespace hone::cli
