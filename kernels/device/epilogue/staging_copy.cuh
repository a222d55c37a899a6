// Moves a chunk between a warp's registers and a staging tile. For all lanes.
#pragma once

#include "kernels/device/epilogue/strip.cuh"
#include "kernels/device/ptx/matrix.cuh"
#include "kernels/device/ptx/memory.cuh"

namespace hone::device {

template <Port port, layout::StripLayout strip_layout>
class StagingCopy {
 public:
  static constexpr int kColumns = strip_layout.store_tile;
  static constexpr int kCount = kColumns / 2;
  static constexpr bool kTransposed = strip_layout.TileOf(port).transposed;
  static constexpr int kBytes = strip_layout.TileOf(port).Bytes();

  // A box's coordinates.
  HONE_DEVICE static int X(int row, int column) { return kTransposed ? row : column; }
  HONE_DEVICE static int Y(int row, int column) { return kTransposed ? column : row; }

  // Where an index along N lies in the port's tensor. No box passes the end of a period.
  HONE_DEVICE static int InPeriod(int n) {
    if constexpr (port.period > 0) return static_cast<U32>(n) % port.period;
    return n;
  }

  HONE_DEVICE static void Write(SharedAddress tile, int lane, const float (&values)[kCount]) {
    const auto pair = [&](auto i) { return NarrowPair<T>(values[i], values[i + 1]); };
    HONE_UNROLL
    for (int i = 0; i < kCount; i += kStep) {
      if constexpr (kStep == 8) {
        StoreMatrices<kTransposed>(tile + Tile().MatrixRowOffset(lane, 2 * i), pair(i), pair(i + 2),
                                   pair(i + 4), pair(i + 6));
      } else if constexpr (kStep == 4) {
        StoreMatrices<kTransposed>(tile + Tile().MatrixRowOffset(lane, 0), pair(0), pair(2));
      } else if constexpr (kStep == 2) {
        StoreShared(tile + OffsetOf(lane, i), NarrowTwo<T>(values[i], values[i + 1]));
      } else {
        StoreShared(tile + OffsetOf(lane, i), Narrow<T>(values[i]));
      }
    }
  }

  HONE_DEVICE static void Read(SharedAddress tile, int lane, float (&values)[kCount]) {
    HONE_UNROLL
    for (int i = 0; i < kCount; i += kStep) {
      if constexpr (kStep > 2) {
        U32 pairs[4];
        const SharedAddress row = tile + Tile().MatrixRowOffset(lane, 2 * i);
        if constexpr (kStep == 8) {
          LoadMatrices<kTransposed>(row, pairs[0], pairs[1], pairs[2], pairs[3]);
        } else {
          LoadMatrices<kTransposed>(row, pairs[0], pairs[1]);
        }
        HONE_UNROLL
        for (int j = 0; j < kStep; ++j)
          values[i + j] = Widen(T{static_cast<U16>(pairs[j / 2] >> j % 2 * 16)});
      } else {
        const auto run = LoadShared<Vector<T, kStep>>(tile + OffsetOf(lane, i));
        HONE_UNROLL
        for (int j = 0; j < kStep; ++j) values[i + j] = Widen(run.values[j]);
      }
    }
  }

 private:
  using T = Stored<port.type>;
  // The registers that one instruction moves.
  static constexpr int kStep = sizeof(T) == 2 ? Min(kCount, 8) : kTransposed ? 1 : 2;

  HONE_DEVICE static constexpr layout::StagingTile Tile() {
    return {kColumns, sizeof(T), kTransposed};
  }

  HONE_DEVICE static U32 OffsetOf(int lane, int index) {
    return Tile().Offset(layout::AccumulatorRow(lane, index),
                         layout::AccumulatorColumn(lane, index));
  }
};

}  // namespace hone::device
