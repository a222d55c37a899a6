// Runs the search's policy against recorded timings, beside random search with as many trials.
#pragma once

#include <vector>

#include "bench/recording.h"

namespace hone::bench {

// Each speed is a share of the recording's best, as a geometric mean over problems and repeats.
struct ReplayResult {
  double trials = 0;
  double search = 0;
  double random = 0;
  double no_trial = 0;
};

// Each recording must have a problem.
ReplayResult ReplaySearch(const std::vector<Recording>& recordings, double patience);

}  // namespace hone::bench
