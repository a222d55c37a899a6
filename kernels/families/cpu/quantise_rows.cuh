// The step that quantises A, in place of kernels/device/quantise_rows.cuh's.
#pragma once

#include "kernels/device/quantise.cuh"
#include "support/arithmetic.h"

namespace hone::device {

// A block takes a row.
template <typename T, ScaledBy by, bool aligned, bool constant_b, bool repeats>
struct Quantise {
  using Params = QuantiseParams<T>;

  static void Run(const Params& params, I64 row, void* /*memory*/) {
    if (params.rows == 0 || (params.used_rows != nullptr && row >= *params.used_rows)) return;
    const I64 batch = row / params.rows;
    const I64 own_row = row % params.rows;
    const I64 source = params.sources == nullptr ? own_row : params.sources[row];
    const T* const from =
        params.from.data + batch * params.from.batch_stride + source * params.from.leading;
    float* const scales = params.scales.data + batch * params.scales.batch_stride;
    const I64 depth = by == ScaledBy::kBlock ? kQuantisedBlock : params.k;
    const I64 blocks = by == ScaledBy::kBlock ? DivideUp(I64{params.k}, depth) : 1;
    for (I64 block = 0; block < blocks; ++block) {
      const I64 end = Min<I64>((block + 1) * depth, params.k);
      float* const scale =
          by == ScaledBy::kTensor ? scales : scales + block * params.scales.leading + own_row;
      if constexpr (by != ScaledBy::kTensor) {
        float greatest = 0;
        for (I64 k = block * depth; k < end; ++k)
          greatest = Maximum(greatest, __builtin_fabsf(Widen(from[k])));
        *scale = ScaleFor(greatest);
      }
      for (I64 k = block * depth; k < end; ++k)
        params.to[row * params.to_leading + k] = Narrow<E4M3>(Widen(from[k]) / *scale);
    }
  }
};

}  // namespace hone::device
