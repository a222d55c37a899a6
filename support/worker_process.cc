#include "support/worker_process.h"

#include <fcntl.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/delimited_message_util.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <future>
#include <string>

#include "hone/worker/worker.pb.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr int kWorkerSocket = 3;
constexpr int kCannotRunStatus = 127;

// A socket whose reads and writes fail once a time has passed.
class TimedSocket : public google::protobuf::io::CopyingInputStream,
                    public google::protobuf::io::CopyingOutputStream {
 public:
  TimedSocket(int socket, absl::Duration timeout) : socket_(socket), timeout_(timeout) {}

  int Read(void* buffer, int size) override {
    return Await(POLLIN) ? static_cast<int>(recv(socket_, buffer, size, MSG_DONTWAIT)) : -1;
  }

  bool Write(const void* buffer, int size) override {
    absl::string_view rest(static_cast<const char*>(buffer), size);
    while (!rest.empty() && Await(POLLOUT)) {
      const ssize_t sent = send(socket_, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent < 0) return false;
      rest.remove_prefix(sent);
    }
    return rest.empty();
  }

  bool late() const { return Left() <= absl::ZeroDuration(); }

 private:
  absl::Duration Left() const {
    return timeout_ - absl::FromChrono(std::chrono::steady_clock::now() - start_);
  }

  bool Await(int16_t event) const {
    pollfd wanted = {.fd = socket_, .events = event};
    while (!late()) {
      const timespec wait = absl::ToTimespec(std::min(Left(), absl::Hours(1)));
      if (ppoll(&wanted, 1, &wait, nullptr) > 0) return true;
    }
    return false;
  }

  const int socket_;
  const absl::Duration timeout_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

bool Exchange(TimedSocket& socket, const worker::Request& request, worker::Reply& reply) {
  google::protobuf::io::CopyingOutputStreamAdaptor output(&socket);
  google::protobuf::io::CopyingInputStreamAdaptor input(&socket);
  return google::protobuf::util::SerializeDelimitedToZeroCopyStream(request, &output) &&
         output.Flush() &&
         google::protobuf::util::ParseDelimitedFromZeroCopyStream(&reply, &input, nullptr);
}

// Runs between fork and exec, so it makes system calls only.
[[noreturn]] void BecomeWorker(const char* program, int socket, pid_t parent) {
  std::signal(SIGHUP, SIG_DFL);
  prctl(PR_SET_PDEATHSIG, SIGHUP);  // Not SIGKILL, so that it can take its compilers with it.
  if (getppid() != parent) _exit(kCannotRunStatus);
  setpgid(0, 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(socket, kWorkerSocket);
  fcntl(kWorkerSocket, F_SETFD, 0);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  closefrom(kWorkerSocket + 1);
  execl(program, program, nullptr);
  _exit(kCannotRunStatus);
}

siginfo_t AwaitWithoutReaping(pid_t pid) {
  siginfo_t end = {};
  while (waitid(P_PID, pid, &end, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
  }
  return end;
}

absl::Status CannotStart(const std::filesystem::path& program, int error, const char* fix) {
  return absl::UnavailableError(absl::StrCat("cannot start ", program.string(), ": ",
                                             std::generic_category().message(error), "; ", fix));
}

}  // namespace

std::filesystem::path ProgramBesideThis(const char* name) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename(name);
}

absl::StatusOr<std::unique_ptr<WorkerProcess>> WorkerProcess::Start(
    const std::filesystem::path& program) {
  if (access(program.c_str(), X_OK) != 0) {
    return CannotStart(program, errno, "install it beside this program");
  }
  std::array<int, 2> sockets = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    return CannotStart(program, errno, "raise the limit on open files");
  }
  std::unique_ptr<WorkerProcess> process(new WorkerProcess(sockets[0]));
  std::promise<int> forked;
  std::future<int> fork_error = forked.get_future();
  process->parent_thread_ = std::thread(
      [self = process.get(), program, socket = sockets[1], forked = std::move(forked)]() mutable {
        const pid_t parent = getpid();
        self->pid_ = fork();
        if (self->pid_ == 0) BecomeWorker(program.c_str(), socket, parent);
        if (self->pid_ < 0) return forked.set_value(errno);
        setpgid(self->pid_, self->pid_);  // Here too, so that the group exists before any Kill().
        forked.set_value(0);
        self->AwaitEnd();
      });
  const int error = fork_error.get();
  close(sockets[1]);
  if (error != 0) return CannotStart(program, error, "free some memory or processes");
  return process;
}

WorkerProcess::~WorkerProcess() {
  Kill();
  parent_thread_.join();
  if (pid_ > 0) waitpid(pid_, nullptr, 0);
}

absl::StatusOr<worker::Reply> WorkerProcess::Call(const worker::Request& request,
                                                  absl::Duration timeout) {
  TimedSocket socket(socket_.get(), timeout);
  worker::Reply reply;
  if (Exchange(socket, request, reply)) return reply;
  return WhyGone(socket.late(), timeout);
}

void WorkerProcess::Kill() {
  killed_ = true;
  if (pid_ > 0) kill(-pid_, SIGKILL);
}

void WorkerProcess::AwaitEnd() {
  AwaitWithoutReaping(pid_);
  ended_ = true;
  // Its children may hold the socket open, which would make a crash look like a hang.
  kill(-pid_, SIGKILL);
}

absl::Status WorkerProcess::WhyGone(bool late, absl::Duration timeout) const {
  // A worker that closed its socket is on its way out, and should be left to show why.
  const auto patience = std::chrono::steady_clock::now() + std::chrono::seconds(late ? 0 : 2);
  while (!ended_ && std::chrono::steady_clock::now() < patience) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  kill(-pid_, SIGKILL);
  const siginfo_t end = AwaitWithoutReaping(pid_);
  if (killed_) return absl::CancelledError("the worker was stopped");
  if (late) {
    return absl::DeadlineExceededError(
        absl::StrCat("the worker gave no answer in ",
                     absl::FormatDuration(absl::Trunc(timeout, absl::Milliseconds(1)))));
  }
  if (end.si_code == CLD_EXITED) {
    return absl::AbortedError(absl::StrCat("the worker exited with status ", end.si_status));
  }
  const bool from_outside = end.si_status == SIGKILL || end.si_status == SIGTERM;
  return {from_outside ? absl::StatusCode::kUnavailable : absl::StatusCode::kAborted,
          absl::StrCat("the worker died of signal ", end.si_status, " (", strsignal(end.si_status),
                       ")")};
}

absl::Status StatusOf(const worker::Reply& reply) {
  return {static_cast<absl::StatusCode>(reply.code()), reply.message()};
}

}  // namespace hone
