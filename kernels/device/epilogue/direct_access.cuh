// Moves a chunk of a matrix straight between registers and global memory, for any alignment.
#pragma once

#include "kernels/device/epilogue/strip.cuh"
#include "kernels/device/ptx/memory.cuh"

namespace hone::device {

// `paired`: the accumulator's columns are contiguous, and every even one is aligned to two
// elements. Only the first `rows` of a strip can be a tile's.
template <Port port, bool paired, int rows, typename Tensors, int count>
HONE_DEVICE void StoreDirectly(const Tensors& tensors, const Strip& strip, int first_column,
                               int lane, const float (&values)[count]) {
  using T = Stored<port.type>;
  HONE_UNROLL
  for (int i = 0; i < count; i += 2) {
    const int row = layout::AccumulatorRow(lane, i);
    const int column = first_column + layout::AccumulatorColumn(lane, i);
    if (layout::AccumulatorRow(0, i) >= rows || row >= strip.rows) continue;
    const auto at = [&](int next) {
      return tensors.template At<port>(strip.row + row, strip.column + column + next);
    };
    const auto stores = [&](int next) {
      return column + next < strip.columns &&
             tensors.template Has<port>(strip.row + row, strip.column + column + next);
    };
    if (paired && stores(1)) {
      StoreGlobal(reinterpret_cast<Vector<T, 2>*>(at(0)), NarrowTwo<T>(values[i], values[i + 1]));
      continue;
    }
    if (stores(0)) StoreGlobal(at(0), Narrow<T>(values[i]));
    if (!paired && stores(1)) StoreGlobal(at(1), Narrow<T>(values[i + 1]));
  }
}

template <Port port, int rows, typename Tensors, int count>
HONE_DEVICE void LoadDirectly(const Tensors& tensors, const Strip& strip, int first_column,
                              int lane, float (&values)[count]) {
  HONE_UNROLL
  for (int i = 0; i < count; ++i) {
    const int row = layout::AccumulatorRow(lane, i);
    const int column = first_column + layout::AccumulatorColumn(lane, i);
    Stored<port.type> element{};
    if (layout::AccumulatorRow(0, i) < rows && row < strip.rows && column < strip.columns &&
        tensors.template Has<port>(strip.row + row, strip.column + column)) {
      element = LoadGlobal(tensors.template At<port>(strip.row + row, strip.column + column));
    }
    values[i] = Widen(element);
  }
}

}  // namespace hone::device
