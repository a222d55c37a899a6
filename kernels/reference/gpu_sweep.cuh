// The reference's walk over an operand. HONE_ONLY_COMPARES gives the one for users' kernels.
#pragma once

#include "kernels/reference/gpu_parameters.cuh"

namespace hone::reference {

extern "C" __global__ void __launch_bounds__(kThreads)
    reference_sweep(const __grid_constant__ SweepParameter parameter) {
  const Sweep& sweep = parameter.sweep;
  const Index first = sweep.first + Index{blockIdx.x} * kThreads + threadIdx.x;
  const Index step = Index{gridDim.x} * kThreads;
#ifdef HONE_ONLY_COMPARES
  const Faults faults = Compare(sweep, first, sweep.end, step);
#else
  const Faults faults = Walk(sweep, first, sweep.end, step);
#endif
  if (faults.count == 0) return;
  auto* all = reinterpret_cast<Faults*>(parameter.faults);
  atomicAdd(&all->count, faults.count);
  atomicMin(&all->first, faults.first);
}

}  // namespace hone::reference
