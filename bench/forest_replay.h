// Runs the search that needs no estimate against recorded timings.
#pragma once

#include <cstdint>

#include "bench/recording.h"

namespace hone::bench {

// A search that never gets there counts as this many.
inline constexpr int kMaxReplayedTrials = 1000;

// The trials until one has `share` of the speed of the recording's best. Each returns only after
// `compilers` - 1 later configs have been picked.
int TrialsToReach(const Recording& recording, double share, size_t compilers, uint32_t seed);

}  // namespace hone::bench
