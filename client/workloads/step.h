// What a workload's rows amount to in one step of the user's program.
#pragma once

#include <cstdint>
#include <vector>

#include "client/workloads/workload.h"

namespace hone {

// Each row's claim on the budget: its count times an estimate of its duration. For a model, each
// token count or piece of a range weighs 1 in all.
std::vector<double> WeightsOf(const std::vector<WorkloadRow>& rows);

// One call of a row that was timed.
struct TimedRow {
  int64_t count = 1;
  std::vector<Use> uses;
  double time_us = 0;
  double baseline_us = 0;
};

struct StepTime {
  int64_t tokens = 0;  // A piece's most. Zero unless the rows are a model's.
  double time_us = 0;
  double baseline_us = 0;
};

// For a model, one for each token count or piece, in order. Each part counts in the form that hone
// runs fastest, of those whose rows are all here. For other rows, one: the sum over their counts.
std::vector<StepTime> StepTimes(const std::vector<TimedRow>& rows);

}  // namespace hone
