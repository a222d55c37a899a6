#include "client/lib/honed_process.h"

#include <fcntl.h>
#include <spawn.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "support/descriptor.h"

namespace hone {
namespace {

absl::Status CannotRun(const HonedProgram& program, int error) {
  return absl::FailedPreconditionError(absl::StrCat("cannot run ", program.path.string(), ": ",
                                                    std::generic_category().message(error)));
}

std::vector<char*> PointersTo(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1, nullptr);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

std::vector<std::string> EnvironmentWith(const std::vector<std::string>& changes) {
  std::vector<std::string> all = changes;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view entry = *each;
    const std::string_view name = entry.substr(0, entry.find('=') + 1);
    if (std::ranges::none_of(changes,
                             [name](const auto& change) { return change.starts_with(name); }))
      all.emplace_back(entry);
  }
  return all;
}

bool AwaitReady(const Descriptor& output) {
  std::string text;
  std::array<char, 256> block;
  while (!text.ends_with("ready\n")) {
    const ssize_t bytes = read(output.get(), block.data(), block.size());
    if (bytes < 0 && errno == EINTR) continue;
    if (bytes <= 0) return false;
    text.append(block.data(), bytes);
  }
  return true;
}

}  // namespace

absl::StatusOr<HonedProcess> StartHoned(const HonedProgram& program, std::vector<std::string> flags,
                                        int errors, int connection) {
  std::array<int, 2> pipe = {};
  if (pipe2(pipe.data(), O_CLOEXEC) != 0) return CannotRun(program, errno);
  const Descriptor output(pipe[0]);
  Descriptor its_output(pipe[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, its_output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  if (connection >= 0) posix_spawn_file_actions_adddup2(&actions, connection, kHonedsConnection);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, kHonedsConnection + (connection >= 0 ? 1 : 0));

  // A program that ignores SIGCHLD must not keep honed from learning how its workers end.
  sigset_t all_signals;
  sigfillset(&all_signals);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

  flags.insert(flags.begin(), program.path);
  std::vector<std::string> environment = EnvironmentWith(program.environment);
  HonedProcess process;
  const int error = posix_spawn(&process.pid, program.path.c_str(), &actions, &attributes,
                                PointersTo(flags).data(), PointersTo(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return CannotRun(program, error);
  its_output = Descriptor();
  process.is_ready = AwaitReady(output);
  return process;
}

}  // namespace hone
