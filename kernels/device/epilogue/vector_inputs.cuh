// A tile's scalars and vectors. They are fetched while the tensor cores work, and stay in registers
// as raw bits until the epilogue, since any use of them would wait for the load.
#pragma once

#include "kernels/device/epilogue/raw_bits.cuh"
#include "kernels/device/epilogue/row_sums.cuh"
#include "kernels/device/epilogue/strip.cuh"
#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/ptx/registers.cuh"
#include "kernels/device/ptx/sync.cuh"

namespace hone::device {

template <typename E, layout::StripLayout strip_layout>
class VectorInputs {
 public:
  using Batch = Tensors<E, strip_layout.swapped>;

  // `warp` counts within its warpgroup, whose warps' `columns` follow each other.
  HONE_DEVICE VectorInputs(SharedAddress columns, int warp, int lane)
      : columns_(columns), warp_(warp), lane_(lane) {}

  // Returns the inputs that the epilogue needs, as E::Prepare() does.
  HONE_DEVICE U32 Fetch(const Batch& tensors, const WarpTile<strip_layout.strips>& tile) {
    ForEach<E::kScalars.kSize>(
        [&]<int i>() { scalars_[i] = LoadBits<E::kScalars[i]>(tensors, 0, 0); });
    typename E::Arguments unused;
    const U32 needs = Prepare(tensors, unused);
    ForEach<E::kInputs.kSize>([&]<int i>() {
      constexpr Port kPort = E::kInputs[i];
      if (kPort.IsRowSum() || (needs >> i & 1) == 0) return;
      if constexpr (AxisOf(kPort, strip_layout.swapped) == epilogue::Axis::kRows) {
        HONE_UNROLL
        for (int j = 0; j < 2 * strip_layout.strips; ++j) {
          const Strip& strip = tile.strips[j / 2];
          const int row = layout::AccumulatorRow(lane_, 2 * (j % 2));
          if (row < strip.rows) bits_[i][j] = LoadBits<kPort>(tensors, strip.row + row, 0);
        }
      } else if constexpr (AxisOf(kPort, strip_layout.swapped) == epilogue::Axis::kColumns) {
        const Strip& strip = tile.strips[0];
        HONE_UNROLL
        for (int j = 0; j < kColumnsOfLane; ++j) {
          const int column = layout::kWarpThreads * j + lane_;
          if (column < strip.columns)
            bits_[i][j] = LoadBits<kPort>(tensors, 0, strip.column + column);
        }
      }
    });
    sums_.Start(tensors, tile, needs, warp_, lane_);
    return needs;
  }

  // For each later step of the main loop.
  HONE_DEVICE void AdvanceSums() { sums_.Advance(lane_); }

  // After the main loop, before any input is read. For all lanes.
  HONE_DEVICE void Finish() {
    sums_.Finish(lane_);
    ForEachOfRows([&]<int i, Port port>() {
      HONE_UNROLL
      for (int j = 0; j < 2 * strip_layout.strips; ++j) {
        if constexpr (port.IsRowSum()) {
          of_rows_[i][j] = sums_.template TotalOfRow<i>(lane_, j / 2, j % 2);
        } else {
          of_rows_[i][j] = FromRawBits<port>(bits_[i][j]);
        }
      }
    });
  }

  // Makes a strip's values new to the compiler. It would otherwise keep all that follows from them
  // for a later phase, and spill.
  HONE_DEVICE void RenewRows(int strip) {
    ForEachOfRows([&]<int i, Port port>() {
      HONE_UNROLL
      for (int j = 2 * strip; j < 2 * strip + 2; ++j) of_rows_[i][j] = Detached(of_rows_[i][j]);
    });
  }

  HONE_DEVICE U32 Prepare(const Batch& tensors, typename E::Arguments& in) const {
    in.alpha = static_cast<float>(tensors.params.alpha);
    in.beta = static_cast<float>(tensors.params.beta);
    ForEach<E::kScalars.kSize>(
        [&]<int i>() { in.scalars[i] = FromRawBits<E::kScalars[i]>(scalars_[i]); });
    return E::Prepare(in);
  }

  // Each lane has fetched a few columns and needs a quarter of them, so they pass through the
  // warp's shared memory. For the whole warpgroup, which has the named `barrier` to itself.
  HONE_DEVICE void ShareColumns(int barrier) const {
    if constexpr (strip_layout.column_vectors > 0) {
      SyncSharers(barrier);
      ForEach<E::kInputs.kSize>([&]<int i>() {
        constexpr Port kPort = E::kInputs[i];
        if constexpr (kPort.IsRowSum()) {
          if constexpr (strip_layout.swapped) ShareSums<i>();
        } else if constexpr (AxisOf(kPort, strip_layout.swapped) == epilogue::Axis::kColumns) {
          HONE_UNROLL
          for (int j = 0; j < kColumnsOfLane; ++j) {
            const int column = layout::kWarpThreads * j + lane_;
            if (column < strip_layout.columns)
              StoreShared(Slot<i>(column), FromRawBits<E::kInputs[i]>(bits_[i][j]));
          }
        }
      });
      SyncSharers(barrier);
    }
  }

  // Input `i` for each register of a chunk.
  template <int i, int count>
  HONE_DEVICE void Read(int strip, int first_column, float (&values)[count]) const {
    HONE_UNROLL
    for (int v = 0; v < count; v += layout::kGroupRegisters) {
      if constexpr (AxisOf(E::kInputs[i], strip_layout.swapped) == epilogue::Axis::kRows) {
        values[v] = values[v + 1] = of_rows_[i][2 * strip];
        values[v + 2] = values[v + 3] = of_rows_[i][2 * strip + 1];
      } else {
        const auto pair = LoadShared<Vector<float, 2>>(
            Slot<i>(first_column + layout::AccumulatorColumn(lane_, v)));
        values[v] = values[v + 2] = pair.values[0];
        values[v + 1] = values[v + 3] = pair.values[1];
      }
    }
  }

  HONE_DEVICE void SetLane(int lane) { lane_ = lane; }

 private:
  using Sums = RowSums<E, strip_layout>;
  static constexpr int kColumnsOfLane = DivideUp(strip_layout.columns, layout::kWarpThreads);

  template <Port port>
  HONE_DEVICE static U32 LoadBits(const Batch& tensors, int row, int column) {
    if (!tensors.template Has<port>(row, column)) return 0;
    return LoadRawBits(tensors.template At<port>(row, column));
  }

  // Calls `visit` for each input that has a value for each of the kernel's rows.
  template <typename Visit>
  HONE_DEVICE static void ForEachOfRows(Visit visit) {
    ForEach<E::kInputs.kSize>([&]<int i>() {
      constexpr Port kPort = E::kInputs[i];
      if constexpr (AxisOf(kPort, strip_layout.swapped) == epilogue::Axis::kRows)
        visit.template operator()<i, kPort>();
    });
  }

  HONE_DEVICE static void SyncSharers(int barrier) {
    if constexpr (strip_layout.SharesRowSums()) {
      SyncNamed(barrier, layout::kWarpgroupThreads);
    } else {
      SyncWarp();
    }
  }

  template <int i>
  HONE_DEVICE void ShareSums() const {
    constexpr int kBytes = strip_layout.VectorBytes();
    constexpr int kReaders = strip_layout.SharesRowSums() ? layout::kWarpgroupWarps : 1;
    HONE_UNROLL
    for (int line = 0; line < Sums::kLines; ++line) {
      const int column = Sums::ColumnOf(warp_, lane_, line);
      if (lane_ % Sums::kLanes != 0 || column >= Sums::EndColumn(warp_)) continue;
      const SharedAddress first = Slot<i>(column) - warp_ % kReaders * kBytes;
      HONE_UNROLL
      for (int reader = 0; reader < kReaders; ++reader)
        StoreShared(first + reader * kBytes, sums_.template Total<i>(line));
    }
  }

  template <int i>
  HONE_DEVICE SharedAddress Slot(int column) const {
    constexpr int kBefore =
        CountAlong(E::kInputs, i, epilogue::Axis::kColumns, strip_layout.swapped);
    return columns_ + (kBefore * strip_layout.columns + column) * sizeof(float);
  }

  SharedAddress columns_;
  int warp_;
  int lane_;
  Sums sums_;
  U32 scalars_[Max(E::kScalars.kSize, 1)] = {};
  U32 bits_[Max(E::kInputs.kSize, 1)][Max(kColumnsOfLane, 2 * strip_layout.strips)] = {};
  float of_rows_[Max(E::kInputs.kSize, 1)][2 * strip_layout.strips];
};

}  // namespace hone::device
