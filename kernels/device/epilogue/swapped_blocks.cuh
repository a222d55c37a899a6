// Reductions of blocks of N where the operands are swapped, so that a block is some rows of a
// strip, or several strips of a warpgroup. They go through registers, shuffles, and for several
// strips shared memory.
#pragma once

#include "kernels/device/epilogue/reduce.cuh"
#include "kernels/device/epilogue/strip.cuh"

namespace hone::device {

// It lasts for one tile. Every method is for all lanes.
template <typename E, layout::StripLayout strip_layout>
class SwappedBlocks {
 public:
  using Batch = Tensors<E, strip_layout.swapped>;
  using Tile = WarpTile<strip_layout.strips>;
  static constexpr int kCount = strip_layout.store_tile / 2;

  // `memory` is the warpgroup's.
  HONE_DEVICE SwappedBlocks(const Batch& tensors, SharedAddress memory, int warp, int lane)
      : tensors_(tensors), memory_(memory), warp_(warp), lane_(lane) {
    ForEachBlock([&]<int i, Port port>() {
      HONE_UNROLL
      for (int j = 0; j < HalvesOf(port) * kStrips * kHeld; ++j)
        held_[i][j / kHeld / kStrips][j / kHeld % kStrips][j % kHeld] =
            Identity<port.reducer, float>();
    });
  }

  // Gives the chunk's elements the blocks of earlier phases.
  template <int phase>
  HONE_DEVICE void Read(int strip, int first_column,
                        typename E::Arguments (&elements)[kCount]) const {
    ForEachBlock([&]<int i, Port port>() {
      if constexpr (port.phase < phase) {
        HONE_UNROLL
        for (int v = 0; v < kCount; ++v)
          elements[v].blocks[i] =
              held_[i][v / 2 % HalvesOf(port)][strip][HeldIndex(first_column, v)];
      }
    });
  }

  template <int phase>
  HONE_DEVICE void Add(const Strip& place, int strip, int first_column,
                       const typename E::Results (&results)[kCount]) {
    ForEachBlock([&]<int i, Port port>() {
      if constexpr (port.phase == phase) {
        HONE_UNROLL
        for (int v = 0; v < kCount; ++v) {
          float& held = held_[i][v / 2 % HalvesOf(port)][strip][HeldIndex(first_column, v)];
          if (layout::AccumulatorRow(lane_, v) < place.rows)
            held = Combine<port.reducer>(held, results[v].terms[i]);
        }
      }
    });
  }

  // For the whole warpgroup, which has the named `barrier` to itself.
  template <int phase>
  HONE_DEVICE void EndPhase(const Tile& tile, int barrier) {
    ForEachBlock([&]<int i, Port port>() {
      if constexpr (port.phase == phase) {
        HONE_UNROLL
        for (int half = 0; half < HalvesOf(port); ++half) {
          CombineRows<port>(held_[i][half]);
          if constexpr (port.block_columns > layout::kStripRows)
            CombineStrips<port>(barrier, held_[i][half]);
          Store<port>(tile, half, held_[i][half]);
        }
      }
    });
  }

 private:
  static constexpr int kStrips = strip_layout.strips;
  static constexpr int kLanesInRow = 4;
  static constexpr int kHeld = strip_layout.columns / kLanesInRow;
  using Held = float[kStrips][kHeld];  // For each of the lane's columns.

  template <typename Visit>
  HONE_DEVICE static void ForEachBlock(Visit visit) {
    ForEach<strip_layout.swapped ? E::kReductions.kSize : 0>([&]<int i>() {
      constexpr Port kPort = E::kReductions[i];
      if constexpr (kPort.shape == Shape::kBlocks) visit.template operator()<i, kPort>();
    });
  }

  // A lane has a row in each half of a strip, and narrow blocks keep the two apart.
  HONE_DEVICE static constexpr int HalvesOf(Port port) {
    return port.block_columns < layout::kStripRows ? 2 : 1;
  }

  HONE_DEVICE static int HeldIndex(int first_column, int v) {
    return first_column / kLanesInRow + v / layout::kGroupRegisters * 2 + v % 2;
  }

  HONE_DEVICE int ColumnOf(int held) const {
    return layout::AccumulatorColumn(lane_, held / 2 * layout::kGroupRegisters + held % 2);
  }

  // `strip` counts all of the warpgroup's, in the order of their rows.
  HONE_DEVICE SharedAddress Slot(int strip, int held) const {
    return memory_ + (strip * strip_layout.columns + ColumnOf(held)) * sizeof(float);
  }

  template <Port port>
  HONE_DEVICE static void CombineRows(Held& held) {
    constexpr int kLanes = Min(kLanesInRow * port.block_columns, layout::kWarpThreads);
    HONE_UNROLL
    for (int mask = kLanesInRow; mask < kLanes; mask *= 2) {
      HONE_UNROLL
      for (int j = 0; j < kStrips * kHeld; ++j) {
        float& own = held[j / kHeld][j % kHeld];
        own = Combine<port.reducer>(own, ShuffleXor(own, mask));
      }
    }
  }

  template <Port port>
  HONE_DEVICE void CombineStrips(int barrier, Held& held) const {
    constexpr int kInBlock = port.block_columns / layout::kStripRows;
    using Pair = Vector<float, 2>;
    // The other warps may still be reading the last reduction's.
    SyncNamed(barrier, layout::kWarpgroupThreads);
    HONE_UNROLL
    for (int j = 0; j < kStrips * kHeld; j += 2) {
      const float* const own = &held[j / kHeld][j % kHeld];
      if (lane_ < kLanesInRow)
        StoreShared(Slot(j / kHeld * layout::kWarpgroupWarps + warp_, j % kHeld),
                    Pair{{own[0], own[1]}});
    }
    SyncNamed(barrier, layout::kWarpgroupThreads);
    HONE_UNROLL
    for (int j = 0; j < kStrips * kHeld; j += 2) {
      const int warp = kInBlock < layout::kWarpgroupWarps ? warp_ : 0;
      const int first = (j / kHeld * layout::kWarpgroupWarps + warp) / kInBlock * kInBlock;
      Pair all = LoadShared<Pair>(Slot(first, j % kHeld));
      HONE_UNROLL
      for (int i = 1; i < kInBlock; ++i) {
        const Pair more = LoadShared<Pair>(Slot(first + i, j % kHeld));
        HONE_UNROLL
        for (int v = 0; v < 2; ++v)
          all.values[v] = Combine<port.reducer>(all.values[v], more.values[v]);
      }
      HONE_UNROLL
      for (int v = 0; v < 2; ++v) held[j / kHeld][j % kHeld + v] = all.values[v];
    }
  }

  // A block's first row stores it.
  template <Port port>
  HONE_DEVICE void Store(const Tile& tile, int half, const Held& held) const {
    const int in_strip = layout::AccumulatorRow(lane_, 2 * half);
    HONE_UNROLL
    for (int strip = 0; strip < kStrips; ++strip) {
      const Strip& place = tile.strips[strip];
      const int row = place.row + in_strip;
      if (in_strip >= place.rows || row % port.block_columns != 0) continue;
      HONE_UNROLL
      for (int j = 0; j < kHeld; ++j) {
        const int column = place.column + ColumnOf(j);
        if (ColumnOf(j) >= place.columns || !tensors_.template Has<port>(row, column)) continue;
        StoreGlobal(tensors_.template At<port>(row, column),
                    Narrow<Stored<port.type>>(held[strip][j]));
      }
    }
  }

  const Batch& tensors_;
  SharedAddress memory_;
  int warp_;  // In its warpgroup.
  int lane_;
  Held held_[Max(E::kReductions.kSize, 1)][2];
};

}  // namespace hone::device
