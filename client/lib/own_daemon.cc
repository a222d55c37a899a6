#include "client/lib/own_daemon.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "client/lib/local_socket.h"
#include "support/defaults.h"
#include "support/files.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr const char* kIdleVariable = "HONE_IDLE_EXIT";
constexpr const char* kIdleTime = "10m";
// For a honed that a script has started just before, and that must be the one to get the store.
constexpr absl::Duration kHeadStart = absl::Milliseconds(250);
// For another honed that holds the store to begin serving, or to finish leaving.
constexpr absl::Duration kStoreTimeout = absl::Seconds(30);
constexpr int64_t kMaxLogBytes = 1 << 20;

// Null if there is none, or it is leaving. One that has answered stays for at least its idle time.
absl::StatusOr<std::unique_ptr<Connection>> Reach(const Credentials& credentials,
                                                  absl::Duration patience) {
  absl::StatusOr<LocalSocket> local = ConnectToLocalDaemon(patience);
  if (absl::IsUnavailable(local.status())) return nullptr;
  HONE_RETURN_IF_ERROR(local.status());
  HONE_ASSIGN_OR_RETURN(
      std::unique_ptr<Connection> connection,
      Connection::Over(std::move(local->descriptor), local->address, credentials));
  const absl::Status answer = connection->ListDevices().status();
  if (absl::IsUnavailable(answer)) return nullptr;
  HONE_RETURN_IF_ERROR(answer);
  return connection;
}

absl::StatusOr<Descriptor> OpenPrivately(const std::filesystem::path& path, int flags) {
  std::error_code ignored;  // The open then fails.
  std::filesystem::create_directories(path.parent_path(), ignored);
  Descriptor file(open(path.c_str(), flags | O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (file.ok()) return file;
  return absl::FailedPreconditionError(absl::StrCat(
      "cannot start honed: ", path.string(), ": ", std::generic_category().message(errno),
      "; set XDG_STATE_HOME to a folder that you may write"));
}

// FAILED_PRECONDITION has what honed said before it ended.
absl::Status Start(const HonedProgram& program, const std::filesystem::path& log_path) {
  HONE_ASSIGN_OR_RETURN(const Descriptor log, OpenPrivately(log_path, O_APPEND | O_TRUNC));
  const std::string idle = Variable(kIdleVariable);
  HONE_ASSIGN_OR_RETURN(
      const HonedProcess process,
      StartHoned(program,
                 {"--on-demand=" + (idle.empty() ? kIdleTime : idle), "--metrics=none",
                  "--log-level=warning", "--db=" + absolute(DefaultDatabasePath()).string()},
                 log.get()));
  while (waitpid(process.pid, nullptr, 0) < 0 && errno == EINTR) {  // It has forked the daemon.
  }
  if (process.is_ready) return absl::OkStatus();
  const std::string said = absl::StrReplaceAll(ReadFile(log_path, kMaxLogBytes).value_or(""),
                                               {{"--on-demand", kIdleVariable}});
  return absl::FailedPreconditionError(
      absl::StrCat("honed did not start: ", absl::StripAsciiWhitespace(said)));
}

}  // namespace

absl::Status CheckOwnSocketPath() {
  const std::string path = SocketBeside(absolute(DefaultDatabasePath()));
  if (path.size() < sizeof(sockaddr_un::sun_path)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "cannot start honed: ", path,
      " is too long for a socket; set XDG_STATE_HOME to a folder with a shorter path"));
}

absl::StatusOr<std::unique_ptr<Connection>> OpenOrStartDaemon(const HonedProgram& program,
                                                              const Credentials& credentials) {
  absl::StatusOr<std::unique_ptr<Connection>> connection = Reach(credentials, kHeadStart);
  if (!connection.ok() || *connection != nullptr) return connection;

  HONE_RETURN_IF_ERROR(CheckOwnSocketPath());
  const std::filesystem::path folder = DefaultDatabasePath().parent_path();
  HONE_ASSIGN_OR_RETURN(const Descriptor turn, OpenPrivately(folder / "start.lock", 0));
  while (flock(turn.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
  const absl::Time deadline = absl::Now() + kStoreTimeout;
  for (absl::Duration patience;; patience = absl::Seconds(1)) {
    connection = Reach(credentials, patience);
    if (!connection.ok() || *connection != nullptr) return connection;
    const absl::Status status = Start(program, folder / "honed.log");
    if (!status.ok() && !absl::StrContains(status.message(), "another honed")) return status;
    if (absl::Now() >= deadline)
      return status.ok() ? absl::UnavailableError("honed starts, but does not answer") : status;
  }
}

}  // namespace hone
