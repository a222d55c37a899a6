// Overlap between a grid and the next one in its stream, whose step has `overlaps_previous`. Before
// Hopper, grids never overlap.
#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::device {

// The next grid may start once every block of this one has called this, or has exited.
HONE_DEVICE void AllowNextGrid() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Returns when the previous grid has finished and its writes are visible.
HONE_DEVICE void WaitForPreviousGrid() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

}  // namespace hone::device
