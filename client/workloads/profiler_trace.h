#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "client/workloads/builder.h"
#include "client/workloads/trace_events.h"

namespace hone {

// Counts the products in a trace of PyTorch's profiler. Its memory grows with the number of
// different calls, and not with the trace.
class ProfilerTrace {
 public:
  explicit ProfilerTrace(WorkloadBuilder& builder) : builder_(builder) {}

  // Blocks may end anywhere. False once there are too many different calls.
  bool Feed(absl::string_view block);

  bool recognised() const { return events_.recognised(); }

  // Hands the products to the builder.
  absl::Status Finish();

 private:
  struct Calls {
    absl::StatusOr<Entry> entry;
    int64_t first_line = 0;
    int64_t count = 0;
  };

  // A thread's latest call that was counted.
  struct Span {
    std::string name;
    double start_us = 0;
    double end_us = 0;
    size_t position = 0;  // In `calls_`.
  };

  void TakeEvent(int64_t line, absl::string_view text);
  void Count(const std::string& thread, const Span& span);
  bool has_room() const;

  WorkloadBuilder& builder_;
  TraceEvents events_;
  std::vector<Calls> calls_;
  std::unordered_map<std::string, size_t> positions_;  // In `calls_`, by name and inputs.
  std::unordered_map<std::string, Span> latest_;       // By thread.
};

}  // namespace hone
