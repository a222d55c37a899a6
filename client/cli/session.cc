#include "client/cli/session.h"

#include <algorithm>
#include <array>

#include "absl/time/clock.h"
#include "client/cli/verbs/verbs.h"
#include "client/lib/own_daemon.h"
#include "kernels/runtime/drivers/cuda_driver.h"
#include "support/address.h"
#include "support/defaults.h"
#include "support/status.h"
#include "support/worker_process.h"

namespace hone::cli {
namespace {

bool MayStartDaemon(const Arguments& arguments) {
  std::error_code absent;
  return arguments.verb == Tune || arguments.verb == Bench || arguments.verb == Import ||
         arguments.verb == Restore || std::filesystem::exists(DefaultDatabasePath(), absent);
}

bool UsesDefaultDevice(const Arguments& arguments) {
  const std::array verbs = {Tune, Bench, Lookup, Trials, Run, Report, Pin, Revoke};
  return arguments.device.empty() && !arguments.stale && !arguments.bundle && !arguments.config &&
         std::ranges::count(verbs, arguments.verb) > 0;
}

}  // namespace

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
  const std::string server = NamedServer(arguments.server.value_or(""));
  auto connection = server.empty() && MayStartDaemon(arguments)
                        ? OpenOrStartDaemon({ProgramBesideThis("honed")}, credentials)
                        : Connection::Open(server, credentials);
  if (absl::IsUnavailable(connection.status())) {
    return absl::UnavailableError(absl::StrCat(
        connection.status().message(),
        "\nStart `honed`, name another with --server, or add --local to run a private one."));
  }
  HONE_ASSIGN_OR_RETURN(session.connection_, std::move(connection));
  return session;
}

void DefaultToVisibleDevice(Arguments& arguments) {
  if (!UsesDefaultDevice(arguments) || arguments.local ||
      !NamedServer(arguments.server.value_or("")).empty() ||
      std::getenv("CUDA_VISIBLE_DEVICES") == nullptr) {
    return;
  }
  const absl::StatusOr<Gpu> gpu = FindGpu("0");
  arguments.device = gpu.ok() ? gpu->uuid : "cpu";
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
