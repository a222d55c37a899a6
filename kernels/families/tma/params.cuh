// The parameter of Hopper's kernel and of Blackwell's.
#pragma once

#include "kernels/device/epilogue/tensors.cuh"
#include "kernels/device/ptx/tma.cuh"
#include "kernels/device/scales.cuh"
#include "kernels/families/tma/work.cuh"

namespace hone::device {

// What threads read themselves, where TMA cannot.
struct DirectOperands {
  ScaleTensors scales;
  GlobalTensor<const U8> a;  // Its strides are in bytes.
  I64 k;
};

template <typename E, auto block, int input_maps>
struct TmaParams {
  // The left and right operands', any other inputs', and then the epilogue's.
  TensorMap maps[input_maps + block.strips.stores.Tensors() + block.strips.loads.Tensors()];
  Sizes<block.splits_tail> sizes;
  EpilogueParams<E> epilogue;
  DirectOperands direct;
};

}  // namespace hone::device
