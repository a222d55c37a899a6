// An epilogue's reductions over one tile of accumulators: in registers, across a warp by shuffles,
// and across a warpgroup through shared memory.
#pragma once

#include "kernels/device/epilogue/reduce.cuh"
#include "kernels/device/epilogue/strip.cuh"
#include "kernels/device/ptx/registers.cuh"

namespace hone::device {

// A span is the columns that hold whole chunks and whole blocks. With swapped operands, blocks are
// left to SwappedBlocks. Every method is for all lanes.
template <typename E, layout::StripLayout strip_layout>
class StripReductions {
 public:
  using Batch = Tensors<E, strip_layout.swapped>;
  using Tile = WarpTile<strip_layout.strips>;
  static constexpr int kCount = strip_layout.store_tile / 2;

  // `sums` is the shared memory of the warpgroup's first warp, and the others' follow it.
  HONE_DEVICE StripReductions(const Batch& tensors, SharedAddress sums, int warp, int lane)
      : tensors_(tensors), sums_(sums), warp_(warp), lane_(lane) {
    ForEachAlong<Axis::kNeither>([&]<int i, Port port>() { Reset<i>(); });
    ForEachAlong<Axis::kColumns>([&]<int i, Port port>() {
      for (int column = lane; column < kColumns; column += layout::kWarpThreads) {
        StoreShared(Slot<i>(warp, column), Identity<port.reducer, float>());
      }
      SyncWarp();
    });
  }

  HONE_DEVICE void StartStrip() {
    ForEachAlong<Axis::kRows>([&]<int i, Port port>() { Reset<i>(); });
  }

  HONE_DEVICE void StartSpan() {
    ForEachAlong<Axis::kBoth>([&]<int i, Port port>() { Reset<i>(); });
  }

  // Gives the chunk's elements the blocks of earlier phases.
  template <int phase>
  HONE_DEVICE void ReadBlocks(int first_column, typename E::Arguments (&elements)[kCount]) const {
    ForEachAlong<Axis::kBoth>([&]<int i, Port port>() {
      if constexpr (port.phase < phase) {
        HONE_UNROLL
        for (int v = 0; v < kCount; ++v)
          elements[v].blocks[i] = held_[i][HeldIndex<port>(first_column, v)];
      }
    });
  }

  template <int phase>
  HONE_DEVICE void Add(const Strip& strip, int first_column,
                       const typename E::Results (&results)[kCount]) {
    ForEach<kReductions>([&]<int i>() {
      constexpr Port kPort = E::kReductions[i];
      if constexpr (kPort.phase == phase && IsOwn(kPort)) {
        float terms[kCount];
        HONE_UNROLL
        for (int v = 0; v < kCount; ++v) terms[v] = results[v].terms[i];
        if (strip.rows < layout::kStripRows || strip.columns < kColumns) [[unlikely]] {
          DropOutside<kPort.reducer>(strip, first_column, terms);
        }
        if constexpr (Batch::kScatters && !kPort.HasRows())
          DropUnscattered<kPort.reducer>(strip, first_column, terms);
        if constexpr (AxisOf(kPort, strip_layout.swapped) == Axis::kColumns) {
          AddToColumns<i>(first_column, terms);
        } else {
          HONE_UNROLL
          for (int v = 0; v < kCount; v += 2) {
            float& held = held_[i][HeldIndex<kPort>(first_column, v)];
            held = Combine<kPort.reducer>(held, Combine<kPort.reducer>(terms[v], terms[v + 1]));
          }
        }
      }
    });
  }

  template <int phase>
  HONE_DEVICE void EndSpan(const Strip& strip, int first_column) {
    ForEachAlong<Axis::kBoth>([&]<int i, Port port>() {
      constexpr int kStep = Max(port.block_columns, layout::kGroupColumns);
      constexpr int kLanes = Min(port.block_columns / 2, kLanesInRow);
      if constexpr (port.phase == phase) {
        HONE_UNROLL
        for (int j = 0; j < 2 * kSpan / kStep; ++j) {
          held_[i][j] = CombineLanes<port.reducer, kLanes>(held_[i][j]);
          const int row = layout::AccumulatorRow(lane_, 2 * (j % 2));
          const int column = first_column + j / 2 * kStep + layout::AccumulatorColumn(lane_, 0);
          if (lane_ % kLanes != 0 || row >= strip.rows || column >= strip.columns) continue;
          if (!tensors_.template Has<port>(strip.row + row, strip.column + column)) continue;
          StoreGlobal(tensors_.template At<port>(strip.row + row, strip.column + column),
                      Narrow<Stored<port.type>>(held_[i][j]));
        }
      }
    });
  }

  HONE_DEVICE void EndStrip(const Tile& tile, const Strip& strip) const {
    ForEachAlong<Axis::kRows>([&]<int i, Port port>() {
      HONE_UNROLL
      for (int j = 0; j < 2; ++j) {
        const float all = CombineLanes<port.reducer, kLanesInRow>(held_[i][j]);
        const int row = layout::AccumulatorRow(lane_, 2 * j);
        if (lane_ % kLanesInRow != 0 || row >= strip.rows) continue;
        Contribute<port, strip_layout.IsAtomic()>(tensors_, tile.part_of_rows, strip.row + row,
                                                  all);
      }
    });
  }

  // For the whole warpgroup, which has the named `barrier` to itself.
  HONE_DEVICE void EndTile(const Tile& tile, int barrier) const {
    if constexpr (kWarpSums > 0) {
      ForEachAlong<Axis::kNeither>([&]<int i, Port port>() {
        const float all = CombineLanes<port.reducer, layout::kWarpThreads>(
            Combine<port.reducer>(held_[i][0], held_[i][1]));
        if (lane_ == 0) StoreShared(Slot<i>(warp_, 0), all);
      });
      SyncNamed(barrier, layout::kWarpgroupThreads);
      const int thread = warp_ * layout::kWarpThreads + lane_;
      const Strip& strip = tile.strips[0];
      ForEachAlong<Axis::kNeither>([&]<int i, Port port>() {
        if (thread != 0) return;
        Contribute<port, strip_layout.IsAtomic()>(tensors_, tile.part_of_scalar, 0,
                                                  OfAllWarps<i>(0));
      });
      ForEachAlong<Axis::kColumns>([&]<int i, Port port>() {
        for (int column = thread; column < Min(strip.columns, +kColumns);
             column += layout::kWarpgroupThreads) {
          Contribute<port, strip_layout.IsAtomic()>(tensors_, tile.part_of_columns,
                                                    strip.column + column, OfAllWarps<i>(column));
        }
      });
      SyncNamed(barrier, layout::kWarpgroupThreads);
    }
  }

 private:
  using Axis = epilogue::Axis;
  static constexpr int kReductions = E::kReductions.kSize;
  static constexpr int kColumns = strip_layout.columns;
  static constexpr int kSpan = strip_layout.span_columns;
  static constexpr int kWarpSums = strip_layout.ReductionSums();
  static constexpr int kLanesInRow = 4;

  static constexpr bool IsOwn(Port port) {
    return !strip_layout.swapped || port.shape != Shape::kBlocks;
  }

  template <Axis axis, typename Visit>
  HONE_DEVICE static void ForEachAlong(Visit visit) {
    ForEach<kReductions>([&]<int i>() {
      constexpr Port kPort = E::kReductions[i];
      if constexpr (AxisOf(kPort, strip_layout.swapped) == axis && IsOwn(kPort))
        visit.template operator()<i, kPort>();
    });
  }

  template <Reducer reducer>
  HONE_DEVICE void DropOutside(const Strip& strip, int first_column, float (&terms)[kCount]) const {
    // Otherwise these tests would be made, and their results kept, for whole tiles too.
    const int lane = Opaque(lane_);
    HONE_UNROLL
    for (int v = 0; v < kCount; ++v) {
      const bool inside = layout::AccumulatorRow(lane, v) < strip.rows &&
                          first_column + layout::AccumulatorColumn(lane, v) < strip.columns;
      if (!inside) terms[v] = Identity<reducer, float>();
    }
  }

  template <Reducer reducer>
  HONE_DEVICE void DropUnscattered(const Strip& strip, int first_column,
                                   float (&terms)[kCount]) const {
    HONE_UNROLL
    for (int v = 0; v < kCount; ++v) {
      // Those outside the strip are dropped already, and have no index.
      const int row = Min(layout::AccumulatorRow(lane_, v), strip.rows - 1);
      const int column = Min(first_column + layout::AccumulatorColumn(lane_, v), strip.columns - 1);
      if (!tensors_.Keeps(strip.row + row, strip.column + column))
        terms[v] = Identity<reducer, float>();
    }
  }

  template <int i>
  HONE_DEVICE void Reset() {
    HONE_UNROLL
    for (float& held : held_[i]) held = Identity<E::kReductions[i].reducer, float>();
  }

  // Of register `v` of a chunk: its row of the two, and for blocks its block in the span.
  template <Port port>
  HONE_DEVICE static int HeldIndex(int first_column, int v) {
    constexpr int kStep = Max(port.block_columns, layout::kGroupColumns);
    const int column = first_column % kSpan + layout::AccumulatorColumn(0, v);
    return (port.shape == Shape::kBlocks ? 2 * (column / kStep) : 0) + v / 2 % 2;
  }

  // Eight lanes hold the same columns. In each round, two of them trade halves of what they hold,
  // so n columns take fewer than n shuffles, and not 3n.
  template <int i>
  HONE_DEVICE void AddToColumns(int first_column, const float (&terms)[kCount]) const {
    constexpr Reducer kReducer = E::kReductions[i].reducer;
    float sums[kCount / 2];
    HONE_UNROLL
    for (int j = 0; j < kCount / 2; ++j) {
      sums[j] = Combine<kReducer>(terms[j / 2 * 4 + j % 2], terms[j / 2 * 4 + j % 2 + 2]);
    }
    int first = 0;
    bool has_twin = false;
    ForEach<3>([&]<int round>() {
      constexpr int kMask = kLanesInRow << round;
      constexpr int kHalf = kCount / 4 >> round;
      const bool upper = (lane_ & kMask) != 0;
      if constexpr (kHalf == 0) {
        sums[0] = Combine<kReducer>(sums[0], ShuffleXor(sums[0], kMask));
        has_twin |= upper;
      }
      HONE_UNROLL
      for (int j = 0; j < kHalf; ++j) {
        const float other = ShuffleXor(upper ? sums[j] : sums[j + kHalf], kMask);
        sums[j] = Combine<kReducer>(upper ? sums[j + kHalf] : sums[j], other);
      }
      first += upper ? kHalf : 0;
    });
    if (has_twin) return;
    HONE_UNROLL
    for (int j = 0; j < Max(kCount / 16, 1); ++j) {
      const int v = (first + j) / 2 * 4 + (first + j) % 2;
      const SharedAddress slot = Slot<i>(warp_, first_column + layout::AccumulatorColumn(lane_, v));
      StoreShared(slot, Combine<kReducer>(LoadShared<float>(slot), sums[j]));
    }
  }

  // Reductions into columns come first, and then the scalars.
  template <int i>
  HONE_DEVICE SharedAddress Slot(int warp, int column) const {
    constexpr Axis kAxis = AxisOf(E::kReductions[i], strip_layout.swapped);
    constexpr int kBefore = CountAlong(E::kReductions, i, kAxis, strip_layout.swapped);
    constexpr int kFirst = kAxis == Axis::kColumns
                               ? kBefore * kColumns
                               : strip_layout.column_reductions * kColumns + kBefore;
    return sums_ + (warp * kWarpSums + kFirst + column) * sizeof(float);
  }

  template <int i>
  HONE_DEVICE float OfAllWarps(int column) const {
    float all = LoadShared<float>(Slot<i>(0, column));
    HONE_UNROLL
    for (int warp = 1; warp < layout::kWarpgroupWarps; ++warp) {
      all = Combine<E::kReductions[i].reducer>(all, LoadShared<float>(Slot<i>(warp, column)));
    }
    return all;
  }

  const Batch& tensors_;
  SharedAddress sums_;
  int warp_;  // In its warpgroup.
  int lane_;
  float held_[Max(kReductions, 1)][2 * kSpan / layout::kGroupColumns];
};

}  // namespace hone::device
