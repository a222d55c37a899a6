// Scales and zero points that vary along K, as plain GPU and CPU kernels apply them.
#pragma once

#include "kernels/device/element.cuh"
#include "kernels/device/ptx/constant.cuh"
#include "kernels/layout/interleave.h"
#include "kernels/layout/scales.h"

namespace hone::device {

// Those that the problem lacks are null, and tiled ones are bytes.
struct ScaleTensors {
  GlobalTensor<const float> a;
  GlobalTensor<const float> b;
  GlobalTensor<const I8> zero;
};

template <layout::ScaleGrid grid, typename T>
HONE_INLINE const T* ScaleAt(const GlobalTensor<const T>& tensor, int batch, int line, int k) {
  constexpr layout::ScaleGrid kGrid = grid;
  return tensor.data + batch * tensor.batch_stride + kGrid.Offset(line, k, tensor.leading);
}

template <layout::ScaleGrid grid>
HONE_INLINE float LoadScale(const GlobalTensor<const float>& tensor, int batch, int line, int k) {
  if constexpr (grid.tiled == layout::BlockScales::kNone) {
    return LoadConstant(ScaleAt<grid>(tensor, batch, line, k));
  } else {
    const U8 bits =
        LoadConstant(ScaleAt<grid>(BitCast<GlobalTensor<const U8>>(tensor), batch, line, k));
    if constexpr (grid.tiled == layout::BlockScales::kNv) return Widen(E4M3{bits});
    // An f32 has the least power of two as a subnormal, and would take the NaN for infinity.
    return BitCast<float>(U32{bits} << 23 | (bits == 0 || bits == 0xff ? 1U << 22 : 0));
  }
}

// Where an operand's values lie along K, and what they stand for.
template <layout::ScaleGrids grids, bool interleaved, bool of_a>
struct Dequantiser {
  static constexpr bool kInterleaved = !of_a && interleaved;
  static constexpr bool kScales = of_a ? grids.a.Exists() : grids.b.Exists();
  static constexpr bool kShifts = !of_a && grids.zero.Exists();

  const ScaleTensors& tensors;
  int batch;

  template <typename Element>
  HONE_INLINE static unsigned PlaceOf(unsigned k) {
    return kInterleaved ? layout::InterleavedPlace(k, 8 / kValuesIn<Element>) : k;
  }

  template <typename Sum>
  HONE_INLINE Sum Apply(Sum value, int line, int k) const {
    if constexpr (kShifts) value -= LoadConstant(ScaleAt<grids.zero>(tensors.zero, batch, line, k));
    if constexpr (kScales) {
      value *= LoadScale<of_a ? grids.a : grids.b>(of_a ? tensors.a : tensors.b, batch, line, k);
    }
    return value;
  }
};

}  // namespace hone::device
