// Choosing among finalists by their energy.
#pragma once

#include <span>

#include "server/search/race.h"

namespace hone {

struct LeastEnergy {
  size_t position = 0;  // In the race.
  v1::Energy energy;
  bool provisional = false;
};

// Meters the baseline, and those of the race that are within the subject's slowdown of its fastest.
// As with time, a baseline that `may_stay` does unless one beats it by more than the noise.
absl::StatusOr<LeastEnergy> FindLeastEnergy(JobRun& run, std::span<const Candidate> candidates,
                                            const Race& race, bool may_stay);

}  // namespace hone
