// The qualifiers of PTX's memory model, for kernels/device/ptx/atomic.cuh.
#pragma once

#include "kernels/device/types.cuh"

namespace hone::device {

// A release publishes all that the thread has written or seen, through a barrier too, to whoever
// acquires the value that it stored or a later atomic's result.
enum class Order : U8 { kRelaxed, kAcquire, kRelease, kAcquireRelease };

// The threads that an operation can synchronise with. Each of two must be in the other's scope.
enum class Scope : U8 { kBlock, kCluster, kGpu };

}  // namespace hone::device
