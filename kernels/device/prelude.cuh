// All that kernel sources may assume. NVRTC has no standard headers, and the tests build the same
// sources with the host compiler.
#pragma once

#include "kernels/device/ptx/builtins.cuh"
#include "support/arithmetic.h"

namespace hone::device {

template <typename A, typename B>
inline constexpr bool kSame = false;
template <typename A>
inline constexpr bool kSame<A, A> = true;

// `count` elements that are loaded or stored by one instruction.
template <typename T, int count>
struct alignas(sizeof(T) * count) Vector {
  T values[count];
};

// An operand in global memory, as plan::AddTensor passes it. Strides are in elements.
template <typename T>
struct GlobalTensor {
  T* data;
  I64 leading;
  I64 batch_stride;
};

}  // namespace hone::device
