// A problem set up on a device: its operands, and what each output must be.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/runtime/plan/call.h"
#include "server/worker/index_tables.h"
#include "server/worker/moe_oracle.h"
#include "server/worker/operand.h"
#include "server/worker/runner.h"
#include "server/worker/scratch.h"
#include "server/worker/setup.h"
#include "server/worker/testbed.h"

namespace hone {

// `copy_bytes` is the memory that one more copy of every operand takes.
Rotation PlanRotation(const Problem& problem, int64_t copy_bytes, const TestbedLimits& limits);

class Workbench {
 public:
  // FAILED_PRECONDITION, before anything is allocated, if the device could never hold it, or it
  // needs more than `max_bytes`, where zero is no limit. The testbed must outlive it.
  static absl::StatusOr<std::unique_ptr<Workbench>> Create(Testbed& testbed, const Problem& problem,
                                                           int64_t max_bytes = 0);

  const Problem& problem() const { return problem_; }
  const Rotation& rotation() const { return rotation_; }
  // What its limit leaves for scratch.
  int64_t spare_bytes() const { return max_scratch_bytes_; }

  // Makes the scratch at least as large as the runner needs. Calls made before then are void.
  absl::Status ReserveScratch(const Runner& runner);

  // Runs it on integers and on random data, and says what was wrong and where. Empty if nothing
  // was. After a fault the workbench is not to be trusted, since the runner may have written
  // anywhere.
  absl::StatusOr<std::string> FindFault(const Runner& runner);

  // A call on random data, on the copy that has gone unused for longest.
  Call NextCall();

  // The runner's scratch must have been reserved before they are timed.
  Calls CallsOf(std::shared_ptr<const Runner> runner);

 private:
  struct Slot {
    Operand operand;
    bool is_output;
    reference::Role role;
    int halvings;         // Of an input's test data.
    DeviceMemory bounds;  // Of an output: a low and a high end for each kind of data.
  };

  Workbench(Testbed& testbed, const Problem& problem);

  absl::Status Allocate(int64_t max_bytes);
  absl::Status ComputeBounds();
  Address IndicesOf(size_t slot, reference::Data data) const;
  reference::Bounds BoundsOf(size_t slot, reference::Data data) const;
  std::vector<reference::Bounds> AllBounds(reference::Data data) const;
  reference::Sweep SweepOf(size_t slot, reference::Sweep::Action action,
                           reference::Data data) const;
  absl::Status WriteInputs(reference::Data data);
  absl::StatusOr<std::string> FindFaultOn(const Runner& runner, reference::Data data);
  absl::StatusOr<std::string> CheckAll(bool outputs, reference::Data data);
  Call CallOn(int64_t copy, reference::Data data = reference::Data::kRandom) const;

  Testbed& testbed_;
  const Problem problem_;
  const Call call_;          // With no addresses.
  std::vector<Slot> slots_;  // By operand.
  Scratch scratch_;
  std::array<IndexTables, 2> indices_;  // By kind of data.
  std::unique_ptr<MoeOracle> moe_;      // For a layer of experts, which has no such tables.
  Rotation rotation_;
  int64_t max_scratch_bytes_ = 0;
  int64_t next_copy_ = 0;
};

}  // namespace hone
