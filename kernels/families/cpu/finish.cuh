// The step that finishes a reduction, in place of kernels/device/epilogue/reduce.cuh's.
#pragma once

#include "kernels/device/epilogue/tensors.cuh"
#include "kernels/layout/finish_block.h"

namespace hone::device {

// A block takes the elements that one of a GPU's would.
template <typename E, int index>
struct FinishReduction {
  static constexpr Port kPort = E::kReductions[index];
  using Params = FinishParams<E, kPort>;

  static void Run(const Params& params, I64 block, void* /*memory*/) {
    constexpr int kWidth = layout::FinishWidth(kPort.shape == Shape::kScalar);
    using Real = typename E::Real;
    const I64 blocks_in_batch = DivideUp(I64{params.length}, kWidth);
    const I64 batch = block / blocks_in_batch;
    const I64 first = block % blocks_in_batch * kWidth;
    for (I64 result = first; result < first + kWidth; ++result) {
      const I64 i = params.ElementOf(result);
      if (i < 0) continue;
      I64 count = 0;
      const Real* const parts = params.PartsOf(static_cast<int>(batch), count) + i;
      Real all = Identity<kPort.reducer, Real>();
      for (I64 part = 0; part < count; ++part)
        all = Combine<kPort.reducer>(all, parts[part * params.parts.leading]);
      params.output.data[batch * params.output.batch_stride + i] = Narrow<Stored<kPort.type>>(all);
    }
  }
};

}  // namespace hone::device
