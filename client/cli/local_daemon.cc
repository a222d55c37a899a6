#include "client/cli/local_daemon.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <vector>

#include "client/lib/honed_process.h"
#include "support/status.h"
#include "support/worker_process.h"

namespace hone::cli {

absl::StatusOr<std::unique_ptr<LocalDaemon>> LocalDaemon::Start(const std::string& database) {
  std::unique_ptr<LocalDaemon> daemon(new LocalDaemon());
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0)
    return absl::ErrnoToStatus(errno, "--local: cannot make a socket");
  daemon->socket_ = Descriptor(ends[0]);
  const Descriptor its_end(ends[1]);

  std::vector<std::string> flags = {"--exit-with-parent", "--metrics=none", "--log-level=error",
                                    absl::StrCat("--connection=", kHonedsConnection)};
  if (!database.empty()) flags.push_back("--db=" + database);
  const absl::StatusOr<HonedProcess> process =
      StartHoned({ProgramBesideThis("honed")}, flags, STDERR_FILENO, its_end.get());
  HONE_RETURN_IF_ERROR(WithContext(process.status(), "--local"));
  daemon->pid_ = process->pid;
  if (process->is_ready) return daemon;
  return absl::UnavailableError(
      "--local: honed did not start; name another database with --db, or leave out --local to use "
      "a honed that is already running");
}

LocalDaemon::~LocalDaemon() {
  if (pid_ > 0) {
    kill(pid_, SIGTERM);
    waitpid(pid_, nullptr, 0);
  }
}

}  // namespace hone::cli
