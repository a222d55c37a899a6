#include "client/cli/session.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "support/address.h"
#include "support/status.h"

namespace hone::cli {

absl::StatusOr<Session> Session::Open(const Arguments& arguments) {
  Session session;
  if (arguments.local) {
    HONE_ASSIGN_OR_RETURN(session.daemon_, LocalDaemon::Start(arguments.database));
    HONE_ASSIGN_OR_RETURN(session.connection_,
                          Connection::Over(session.daemon_->TakeSocket(), "--local"));
    return session;
  }
  HONE_ASSIGN_OR_RETURN(Credentials credentials, ReadCredentials(arguments.credentials));
  credentials.insecure |= arguments.insecure;
  if (arguments.server) HONE_RETURN_IF_ERROR(CheckAddress("server", *arguments.server, false));
  auto connection = Connection::Open(NamedServer(arguments.server.value_or("")), credentials);
  if (absl::IsUnavailable(connection.status())) {
    return absl::UnavailableError(absl::StrCat(
        connection.status().message(),
        "\nStart `honed`, name another with --server, or add --local to run a private one."));
  }
  HONE_ASSIGN_OR_RETURN(session.connection_, std::move(connection));
  return session;
}

void Session::AwaitCancelledJobs() const {
  if (daemon_ == nullptr) return;
  const auto finished = [](const v1::Job& job) { return job.state() >= v1::JOB_STATE_DONE; };
  for (const absl::Time deadline = absl::Now() + absl::Seconds(2); absl::Now() < deadline;) {
    const absl::StatusOr<std::vector<v1::Job>> jobs = connection_->ListJobs();
    if (!jobs.ok() || std::ranges::all_of(*jobs, finished)) return;
    absl::SleepFor(absl::Milliseconds(20));
  }
}

}  // namespace hone::cli
