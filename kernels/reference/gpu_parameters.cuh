// What the host must know of the reference's kernels.
#pragma once

#include "kernels/reference/sweep.cuh"

namespace hone::reference {

inline constexpr int kThreads = 256;

struct SweepParameter {
  Sweep sweep;
  Bits faults;  // The address of the Faults that every thread adds its own to.
};

}  // namespace hone::reference
