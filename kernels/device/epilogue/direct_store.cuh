// Stores accumulators straight from registers, for any alignment.
#pragma once

#include "kernels/device/element.cuh"
#include "kernels/device/epilogue/strip.cuh"
#include "kernels/device/ptx/memory.cuh"
#include "kernels/layout/accumulator.h"

namespace hone::device {

// `transposed`: the accumulator's rows are contiguous in memory. `paired`: its columns are, and
// every even one is aligned to two elements.
template <typename T, bool transposed, bool paired>
class DirectStore {
 public:
  using Params = GlobalTensor<T>;
  static constexpr int kColumns = layout::kGroupColumns;

  HONE_DEVICE DirectStore(const Params& tensor, SharedAddress /*buffers*/, int lane)
      : tensor_(tensor), lane_(lane) {}

  HONE_DEVICE static void Prefetch(const Params& /*tensor*/) {}

  // Stores kColumns of the strip, from `first_column`.
  HONE_DEVICE void Store(const Strip& strip, int first_column, const float (&values)[4]) const {
    HONE_UNROLL
    for (int i = 0; i < 4; i += 2) {
      const int row = layout::AccumulatorRow(lane_, i);
      const int column = first_column + layout::AccumulatorColumn(lane_, i);
      if (row >= strip.rows) continue;
      T* to = Address(strip, row, column);
      if (paired && column + 1 < strip.columns) {
        StoreGlobal(reinterpret_cast<Vector<T, 2>*>(to), NarrowTwo<T>(values[i], values[i + 1]));
        continue;
      }
      if (column < strip.columns) StoreGlobal(to, Narrow<T>(values[i]));
      if (!paired && column + 1 < strip.columns) {
        StoreGlobal(Address(strip, row, column + 1), Narrow<T>(values[i + 1]));
      }
    }
  }

  HONE_DEVICE void Finish() const {}

 private:
  HONE_DEVICE T* Address(const Strip& strip, int row, int column) const {
    const I64 row_stride = transposed ? 1 : tensor_.leading;
    const I64 column_stride = transposed ? tensor_.leading : 1;
    return tensor_.data + strip.batch * tensor_.batch_stride + (strip.row + row) * row_stride +
           strip.column * column_stride + column * column_stride;
  }

  const Params& tensor_;
  int lane_;
};

}  // namespace hone::device
