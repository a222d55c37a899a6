#include "client/cli/local_daemon.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <vector>

#include "support/status.h"
#include "support/worker_process.h"

namespace hone::cli {
namespace {

absl::Status CannotStart(absl::string_view what, int error) {
  return absl::UnavailableError(absl::StrCat("--local: ", what, ": ", std::strerror(error)));
}

// False if honed ends first.
bool AwaitReady(int honed_output) {
  std::string text;
  std::array<char, 256> block;
  while (!text.ends_with("ready\n")) {
    const ssize_t bytes = read(honed_output, block.data(), block.size());
    if (bytes <= 0) return false;
    text.append(block.data(), bytes);
  }
  return true;
}

}  // namespace

absl::StatusOr<std::unique_ptr<LocalDaemon>> LocalDaemon::Start(const std::string& database) {
  std::unique_ptr<LocalDaemon> daemon(new LocalDaemon());
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0)
    return CannotStart("cannot make a socket", errno);
  daemon->socket_ = Descriptor(ends[0]);
  const Descriptor its_end(ends[1]);

  std::array<int, 2> pipe = {};
  if (pipe2(pipe.data(), O_CLOEXEC) != 0) return CannotStart("cannot make a pipe", errno);
  const Descriptor output(pipe[0]);
  HONE_RETURN_IF_ERROR(daemon->Spawn(database, its_end.get(), Descriptor(pipe[1])));
  if (AwaitReady(output.get())) return daemon;
  return absl::UnavailableError(
      "--local: honed did not start; name another database with --db, or leave out --local to use "
      "a honed that is already running");
}

absl::Status LocalDaemon::Spawn(const std::string& database, int connection, Descriptor output) {
  const std::string program = ProgramBesideThis("honed");
  std::vector<std::string> words = {program, "--exit-with-parent", "--metrics=none",
                                    "--log-level=error", absl::StrCat("--connection=", connection)};
  if (!database.empty()) words.push_back("--db=" + database);
  std::vector<char*> argv(words.size() + 1, nullptr);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, connection, connection);  // Keeps it open.
  // Out of the terminal's reach: Ctrl-C must cancel its job, not leave the job to be resumed.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const int error = posix_spawn(&pid_, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? absl::OkStatus() : CannotStart("cannot run " + program, error);
}

LocalDaemon::~LocalDaemon() {
  if (pid_ > 0) {
    kill(pid_, SIGTERM);
    waitpid(pid_, nullptr, 0);
  }
}

}  // namespace hone::cli
