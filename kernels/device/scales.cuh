// Scales and zero points that vary along K, as plain GPU and CPU kernels apply them.
#pragma once

#include "kernels/device/element.cuh"
#include "kernels/device/ptx/constant.cuh"
#include "kernels/layout/interleave.h"
#include "kernels/layout/scales.h"

namespace hone::device {

// Those that the problem lacks are null. Their grids have their types.
struct ScaleTensors {
  GlobalTensor<const void> a;
  GlobalTensor<const void> b;
  GlobalTensor<const void> zero;
};

template <layout::ScaleGrid grid>
HONE_INLINE const Stored<grid.type>* ScaleAt(const GlobalTensor<const void>& tensor, int batch,
                                             int line, int k) {
  constexpr layout::ScaleGrid kGrid = grid;
  return static_cast<const Stored<grid.type>*>(tensor.data) + batch * tensor.batch_stride +
         kGrid.Offset(line, k, tensor.leading);
}

// A line's scale or zero point, from the element that holds it.
template <typename T>
HONE_INLINE auto NumberOfLine(T element, U32 line) {
  return WidenValue(element, static_cast<int>(line % kValuesIn<T>));
}

template <layout::ScaleGrid grid>
HONE_INLINE auto LoadScale(const GlobalTensor<const void>& tensor, int batch, int line, int k) {
  using T = Stored<grid.type>;
  const void* const address = ScaleAt<grid>(tensor, batch, line, k);
  const auto bits = LoadConstant(static_cast<const Unsigned<sizeof(T)>*>(address));
  return NumberOfLine(BitCast<T>(bits), line);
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
    if constexpr (kShifts) value -= LoadScale<grids.zero>(tensors.zero, batch, line, k);
    if constexpr (kScales) {
      value *= LoadScale<of_a ? grids.a : grids.b>(of_a ? tensors.a : tensors.b, batch, line, k);
    }
    return value;
  }
};

}  // namespace hone::device
