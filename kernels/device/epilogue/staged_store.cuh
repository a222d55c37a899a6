// Stores accumulators through shared memory and TMA. Each warp has its own ring of staging tiles,
// so that no warp waits for another.
#pragma once

#include "kernels/device/element.cuh"
#include "kernels/device/epilogue/strip.cuh"
#include "kernels/device/ptx/matrix.cuh"
#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/ptx/sync.cuh"
#include "kernels/device/ptx/tma.cuh"
#include "kernels/layout/staging_tile.h"

namespace hone::device {

template <typename T, int columns, bool transposed, int buffers>
class StagedStore {
 public:
  using Params = TensorMap;
  static constexpr int kColumns = columns;

  HONE_DEVICE StagedStore(const Params& map, SharedAddress first_buffer, int lane)
      : map_(map), first_buffer_(first_buffer), lane_(lane) {}

  HONE_DEVICE static void Prefetch(const Params& map) { PrefetchTensorMap(map); }

  // Stores kColumns of the strip, from `first_column`. For all lanes.
  HONE_DEVICE void Store(const Strip& strip, int first_column, const float (&values)[columns / 2]) {
    const SharedAddress buffer = first_buffer_ + next_ * Tile().Bytes();
    next_ = (next_ + 1) % buffers;
    if (ElectOne()) TmaStoreWaitRead<buffers - 1>();
    SyncWarp();
    Write(buffer, values);
    FenceProxyAsync();
    SyncWarp();
    if (ElectOne()) {
      const int column = strip.column + first_column;
      TmaStore(map_, transposed ? strip.row : column, transposed ? column : strip.row, strip.batch,
               buffer);
      TmaStoreCommit();
    }
  }

  // Shared memory must outlive the stores that read it.
  HONE_DEVICE void Finish() const {
    if (ElectOne()) TmaStoreWaitRead<0>();
  }

 private:
  static constexpr layout::StagingTile Tile() { return {columns, sizeof(T), transposed}; }

  HONE_DEVICE void Write(SharedAddress buffer, const float (&values)[columns / 2]) const {
    if constexpr (sizeof(T) != 2) {
      HONE_UNROLL
      for (int i = 0; i < columns / 2; i += 2) {
        if constexpr (transposed) {
          StoreShared(buffer + OffsetOf(i), Narrow<T>(values[i]));
          StoreShared(buffer + OffsetOf(i + 1), Narrow<T>(values[i + 1]));
        } else {
          StoreShared(buffer + OffsetOf(i), NarrowTwo<T>(values[i], values[i + 1]));
        }
      }
    } else if constexpr (columns == layout::kGroupColumns) {
      StoreMatrices<transposed>(buffer + Tile().MatrixRowOffset(lane_, 0), Pair(values),
                                Pair(values + 2));
    } else {
      HONE_UNROLL
      for (int i = 0; i < columns / 2; i += 8) {
        StoreMatrices<transposed>(buffer + Tile().MatrixRowOffset(lane_, 2 * i), Pair(values + i),
                                  Pair(values + i + 2), Pair(values + i + 4), Pair(values + i + 6));
      }
    }
  }

  HONE_DEVICE static U32 Pair(const float* two) { return NarrowPair<T>(two[0], two[1]); }

  HONE_DEVICE U32 OffsetOf(int index) const {
    return Tile().Offset(layout::AccumulatorRow(lane_, index),
                         layout::AccumulatorColumn(lane_, index));
  }

  const Params& map_;
  SharedAddress first_buffer_;
  int lane_;
  U32 next_ = 0;
};

}  // namespace hone::device
