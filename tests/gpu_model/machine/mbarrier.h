// What asynchronous copies need of mbarriers.
#pragma once

#include <cstdint>

#include "tests/gpu_model/machine/state.h"

namespace hone::gpu_model {

// Starts a copy by the current thread that counts `bytes` on the mbarrier at `offset` in `block`,
// and passes `clock` to its waiters. Returns the access that the caller records for the data,
// which may move at once: whoever could tell is reported.
Access StartCountedCopy(Block& block, uint32_t offset, int bytes, Path path, const Clock& clock,
                        Site site);

// An arrival that comes at some later point, and passes on only `clock`.
void ArriveLater(Block& block, uint32_t offset, const Clock& clock, Site site);

// An arrival on the block's own mbarrier, which also passes `clock` to its waiters.
void ArriveWith(device::SharedAddress barrier, const Clock& clock, Site site);

}  // namespace hone::gpu_model
