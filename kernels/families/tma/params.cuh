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
  GlobalTensor<const U8> a;  // The strides of both are in bytes.
  GlobalTensor<const U8> b;  // Or its first part.
  I64 k;
  I64 b_line_bytes;
};

template <typename E, auto block, int input_maps>
struct TmaParams {
  // The left and right operands', those of B's later parts or other inputs, and then the
  // epilogue's.
  TensorMap maps[input_maps + block.strips.stores.Tensors() + block.strips.loads.Tensors()];
  Sizes<block.splits_tail> sizes;
  EpilogueParams<E> epilogue;
  DirectOperands direct;
  int part_starts[block.parts_of_b];  // The first column of each part of B.
};

}  // namespace hone::device
