// What a client knows of one problem.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <vector>

#include "absl/status/statusor.h"
#include "client/lib/problem_fields.h"
#include "client/lib/source.h"
#include "hone/client.h"
#include "kernels/runtime/plan/launcher.h"

namespace hone::client {

// A Problem's `gather` for an A with no rows, since 0 stands for no gathering. It takes the choices
// of an A with one row.
inline constexpr int32_t kGatherFromNothing = INT32_MIN;

// A problem as it was spelt, so that a hit parses nothing. Its text is borrowed.
struct Key {
  Problem problem;
  int32_t align_bytes = 0;  // Zero for the default.
  // Each operand's own, where it has more. Only cuBLASLt's fallback makes use of that.
  std::array<uint8_t, kMaxOperands> own_align_bytes = {};
  // Whatever choice there is runs in place of cuBLASLt's fallback, even a nearest one.
  bool prefers_choice = false;

  bool operator==(const Key& other) const {
    bool is_equal = problem.device == other.problem.device && align_bytes == other.align_bytes &&
                    own_align_bytes == other.own_align_bytes &&
                    prefers_choice == other.prefers_choice;
    ForEachField([&](const char* /*name*/, auto member) {
      is_equal = is_equal && problem.*member == other.problem.*member;
    });
    return is_equal;
  }
  size_t Hash() const;
  v1::Problem ToMessage() const;
};

Choice SummaryOf(const v1::Choice& choice, int64_t m);

// How an entry's calls run.
struct Route {
  Driver* driver = nullptr;
  const Launcher* launcher = nullptr;  // Null if nothing can run them.
  bool is_fallback = false;
  bool beats_baseline = false;  // As measured for this problem, or by the word of a pin.
  bool may_build = false;       // Without a launcher, the daemon may be asked for one kernel.
  absl::Status refusal;
};

// Nothing in it changes once it is in the table, but for the last two members.
struct Entry {
  // Checks the problem.
  static absl::StatusOr<std::unique_ptr<Entry>> Make(const Key& key);

  void SetAnswer(Answer given);
  bool is_tuned() const { return summary.match == Match::kExact || summary.match == Match::kRange; }
  // Where one of hone's CPU kernels stood in as the baseline, this is over the vendor's product
  // with no epilogue, or zero if that was not timed either.
  double SpeedupOverVendor() const;

  Key key;  // Its text is in `spelling`.
  v1::Problem spelling;
  hone::Problem problem;
  std::vector<OperandSpec> operands;
  hone::Call call;  // With no addresses.

  bool asks_for_tuning = false;
  Answer answer;
  bool is_pending = false;
  Choice summary;

  mutable std::atomic<const Route*> route = nullptr;
  mutable std::atomic<std::chrono::steady_clock::time_point> next_try;  // While it is pending.
};

}  // namespace hone::client
