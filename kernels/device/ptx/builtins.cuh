// Annotations, thread indices and the base of shared memory. Grids and blocks have one dimension.
#pragma once

#include "kernels/device/types.cuh"

#define HONE_DEVICE __device__ __forceinline__
#define HONE_UNROLL _Pragma("unroll")
#define HONE_NO_UNROLL _Pragma("unroll 1")

// Defines the entry point `name` for a struct that has a type Params, constants kThreads and
// kBlocksPerSm, and a static function Run(const Params&).
#define HONE_KERNEL(name, Kernel)                                                      \
  extern "C" __global__ void __launch_bounds__(Kernel::kThreads, Kernel::kBlocksPerSm) \
      name(const __grid_constant__ Kernel::Params params) {                            \
    Kernel::Run(params);                                                               \
  }

namespace hone::device {

HONE_DEVICE int ThreadIndex() { return threadIdx.x; }
HONE_DEVICE int BlockIndex() { return blockIdx.x; }
HONE_DEVICE int BlockCount() { return gridDim.x; }

// The start of the block's dynamic shared memory, aligned to 1,024 bytes.
HONE_DEVICE SharedAddress SharedBase() {
  extern __shared__ __align__(1024) U8 shared[];
  return static_cast<SharedAddress>(__cvta_generic_to_shared(shared));
}

HONE_DEVICE float MultiplyAdd(float a, float b, float c) { return __fmaf_rn(a, b, c); }
HONE_DEVICE double MultiplyAdd(double a, double b, double c) { return __fma_rn(a, b, c); }

}  // namespace hone::device
