#include <filesystem>
#include <iostream>

#include "client/cli/figures.h"
#include "client/cli/json.h"
#include "client/cli/session.h"
#include "client/cli/verbs.h"
#include "support/file_lock.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::cli {

absl::Status Backup(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  std::error_code ignored;
  if (std::filesystem::exists(arguments.file, ignored)) {
    if (!std::filesystem::is_regular_file(arguments.file, ignored)) {
      return InvalidArgument(arguments.file, " is not a regular file; name a file for the backup");
    }
    if (absl::IsAlreadyExists(FileLock::TakeToRead(arguments.file).status())) {
      return InvalidArgument(arguments.file, " is a running daemon's database; name another file");
    }
  }
  HONE_RETURN_IF_ERROR(session.connection().Backup(arguments.file));
  const auto bytes = static_cast<int64_t>(std::filesystem::file_size(arguments.file, ignored));
  if (arguments.json) {
    std::cout << JsonObject({{"file", JsonString(arguments.file)}, {"bytes", absl::StrCat(bytes)}});
  } else {
    std::cout << "Wrote " << WithCommas(bytes) << " bytes to " << OneLine(arguments.file);
  }
  std::cout << "\n";
  return absl::OkStatus();
}

absl::Status Restore(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  HONE_ASSIGN_OR_RETURN(const auto response, session.connection().Restore(arguments.file));
  std::cout << (arguments.json ? Json(response)
                               : "Restored " + Counted(response.choices(), "choice"))
            << "\n";
  return absl::OkStatus();
}

absl::Status Check(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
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
