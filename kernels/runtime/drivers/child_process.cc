#include "kernels/runtime/drivers/child_process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "kernels/runtime/drivers/memory_file.h"
#include "support/status.h"

namespace hone {

absl::StatusOr<ChildResult> RunChild(std::vector<std::string> command, absl::string_view input) {
  HONE_ASSIGN_OR_RETURN(const MemoryFile in, MemoryFile::Create(input));
  HONE_ASSIGN_OR_RETURN(const MemoryFile out, MemoryFile::Create());
  HONE_ASSIGN_OR_RETURN(const MemoryFile err, MemoryFile::Create());
  std::vector<char*> argv(command.size() + 1, nullptr);
  std::ranges::transform(command, argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err.descriptor(), STDERR_FILENO);
  // A compiler that held a worker's socket would hide the worker's death from its parent.
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    return absl::Status(error == EAGAIN || error == ENOMEM ? absl::StatusCode::kResourceExhausted
                                                           : absl::StatusCode::kFailedPrecondition,
                        std::generic_category().message(error));
  }

  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return absl::AbortedError("its exit status is lost, as SIGCHLD is ignored");
  }
  return ChildResult{.succeeded = status == 0,
                     .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                     .output = out.Read(),
                     .errors = err.Read()};
}

}  // namespace hone
