// A hone-worker child, as its parent sees it.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <filesystem>
#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "support/descriptor.h"

namespace hone {
namespace worker {
class Reply;
class Request;
}  // namespace worker

// How long a request waits for another daemon's worker to leave the GPU. It must outlast one
// preparation or race: a job that gives up prepares again, and makes the other give up in turn.
inline constexpr absl::Duration kGpuLockPatience = absl::Seconds(10);

// The path of a program in the running program's folder.
std::filesystem::path ProgramBesideThis(const char* name);

// Answers requests, and may end at any moment. The process inherits standard error and its socket
// alone. It dies with this object or this process.
class WorkerProcess {
 public:
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Start(
      const std::filesystem::path& program = ProgramBesideThis("hone-worker"));
  ~WorkerProcess();

  // One call at a time. An error means that there is no reply and that the worker is gone: ABORTED
  // if it crashed, DEADLINE_EXCEEDED if it hung, CANCELLED after Kill(), and UNAVAILABLE if someone
  // else killed it, as Linux does when memory runs out. For the reply's own status, see StatusOf().
  absl::StatusOr<worker::Reply> Call(const worker::Request& request, absl::Duration timeout);

  // Ends the worker and its children. Any thread may call it, also during a Call().
  void Kill();

  // Whether the worker has ended. Any thread may call it.
  bool ended() const { return ended_; }

 private:
  explicit WorkerProcess(int socket) : socket_(socket) {}

  void AwaitEnd();
  absl::Status WhyGone(bool late, absl::Duration timeout) const;

  const Descriptor socket_;
  pid_t pid_ = -1;  // Reaped only by the destructor, so it never names another process.
  std::atomic<bool> killed_ = false;
  std::atomic<bool> ended_ = false;
  // Forks the worker and outlives it: PR_SET_PDEATHSIG follows the parent thread, not its process.
  std::thread parent_thread_;
};

absl::Status StatusOf(const worker::Reply& reply);

}  // namespace hone
