#pragma once

#include <atomic>
#include <memory>
#include <stop_token>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "hone/worker/worker.pb.h"

namespace hone {

// One binary, built or still to be. It is not built if everyone lets go of it before its turn.
struct Build {
  std::atomic<bool> done = false;
  // Set before `done`. ABORTED or DEADLINE_EXCEEDED if the compiler crashed or hung.
  absl::StatusOr<worker::CompileReply> result;
};

// Thread-safe.
class Compiler {
 public:
  virtual ~Compiler() = default;

  // The builds that run at once.
  virtual int workers() const = 0;

  // `source_hash` stands for the headers that the source includes. Builds are shared between all
  // who ask for the same source, architecture and compiler. An `urgent` one jumps the queue.
  virtual std::shared_ptr<const Build> Start(worker::CompileRequest source,
                                             absl::string_view source_hash,
                                             const v1::Device& device, bool urgent) = 0;

  // Whether Start() would need no further compile.
  virtual bool Has(const worker::CompileRequest& source, absl::string_view source_hash,
                   const v1::Device& device) = 0;

  // Waits until `ready` holds, asking it whenever a build is done. False on timeout or stop.
  virtual bool Await(absl::FunctionRef<bool()> ready, absl::Duration timeout,
                     const std::stop_token& stop) = 0;
};

}  // namespace hone
