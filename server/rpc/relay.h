#pragma once

#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/jobs/job_queue.h"
#include "server/rpc/api.h"

namespace hone {

// Queues a call's orders, and gives `take` their news until the inbox is drained or `take` returns
// an error. Whatever ends it, jobs that nobody else waits for end too.
absl::Status SubmitAndRelay(const Daemon& daemon, std::span<const Order> orders, Inbox& inbox,
                            absl::FunctionRef<bool()> cancelled,
                            absl::FunctionRef<absl::Status(const Inbox::News&)> take);

}  // namespace hone
