// The model runs one grid at a time, so neither has anything to do.
#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::device {

inline void AllowNextGrid() {}
inline void WaitForPreviousGrid() {}

}  // namespace hone::device
