// Runs an epilogue over a tile of products that lie in memory, with all threads of a block.
#pragma once

#include "kernels/device/epilogue/reduce.cuh"
#include "kernels/layout/pass_tile.h"

namespace hone::device {

// Calls `move.operator()<count>(first)` for runs that cover the first `inside` of `width` columns.
template <int width, int longest, typename Move>
HONE_DEVICE void MoveRun(int inside, Move move) {
  constexpr int kVector = Min(width, longest);
  if (kVector > 1 && inside == width) {
    HONE_UNROLL
    for (int i = 0; i < width; i += kVector) move.template operator()<kVector>(i);
  } else {
    HONE_UNROLL
    for (int i = 0; i < width; ++i) {
      if (i < inside) move.template operator()<1>(i);
    }
  }
}

// A tile is one part of each reduction that crosses it.
template <typename E, layout::PassTile tile>
class TilePass {
 public:
  using Real = typename E::Real;
  static constexpr int kWidth = tile.width;
  using Products = Real[2][kWidth];  // The second only with a pairing or a partner.

  HONE_DEVICE TilePass(const EpilogueParams<E>& params, const RowTile& rows, int tile_column)
      : tensors_{params, rows.batch},
        rows_(rows),
        tile_column_(tile_column),
        own_column_(static_cast<U32>(ThreadIndex()) % kLanes * kWidth),
        column_(tile_column * tile.columns + own_column_) {}

  // `load(row, column, inside, products)` fills in `inside` columns, from that place in the tile.
  template <typename Load>
  HONE_DEVICE void Run(SharedAddress spare, Load load) {
    const EpilogueParams<E>& params = tensors_.params;
    typename E::Arguments shared{static_cast<Real>(params.alpha), static_cast<Real>(params.beta)};
    ForEach<E::kScalars.kSize>([&]<int i>() {
      shared.scalars[i] = Widen(LoadGlobal(tensors_.template At<E::kScalars[i]>(0, 0)));
    });
    needs_ = E::Prepare(shared);
    ForEach<kReductions>([&]<int i>() {
      HONE_UNROLL
      for (Real& each : carried_[i]) each = Identity<E::kReductions[i].reducer, Real>();
    });

    const int rows = Min(rows_.end - rows_.first, +tile.rows);
    const int columns = Max(0, Min(params.columns - column_, +kWidth));
    for (int first = 0; first < rows; first += kRowsAtOnce) {
      const int row = first + static_cast<U32>(ThreadIndex()) / kLanes;
      const int inside = row < rows && tensors_.Keeps(rows_.first + row, 0) ? columns : 0;
      Products products = {};
      load(row, own_column_, inside, products);
      if constexpr (E::kPartner > 0 && E::kPartner < kWidth) {
        HONE_UNROLL
        for (int v = 0; v < kWidth; ++v) products[1][v] = products[0][v ^ E::kPartner];
      } else if constexpr (E::kPartner > 0) {
        Products partners = {};
        load(row, own_column_ ^ E::kPartner, inside, partners);
        HONE_UNROLL
        for (int v = 0; v < kWidth; ++v) products[1][v] = partners[0][v];
      }
      Arguments elements;
      HONE_UNROLL
      for (int v = 0; v < kWidth; ++v) {
        elements[v] = shared;
        elements[v].acc[0] = products[0][v];
        elements[v].acc[1] = products[1][v];
        elements[v].column = tile.swapped ? rows_.first + row : column_ + v;
      }
      RunRow(rows_.first + row, inside, elements);
    }
    ForEach<kReductions>([&]<int i>() { CombineThreads<E::kReductions[i]>(spare, carried_[i]); });
  }

 private:
  using Arguments = typename E::Arguments[kWidth];
  using Axis = epilogue::Axis;
  static_assert(!E::kGrouped || !tile.swapped, "Groups and indices go by the tile's rows.");
  static_assert(E::kPartner == 0 || (!tile.swapped && (kWidth & (kWidth - 1)) == 0 &&
                                     tile.columns >= 2 * E::kPartner),
                "The partners of a thread's columns are its own, or another's in the same row.");
  static constexpr int kLanes = tile.LanesInRow();
  static constexpr int kRowsAtOnce = tile.RowsAtOnce();
  static constexpr int kReductions = E::kReductions.kSize;

  template <Port port, typename Move>
  HONE_DEVICE static void ForEachRun(int inside, Move move) {
    constexpr bool kIsInOrder = port.partner % kWidth == 0;
    constexpr bool kAligned = kIsInOrder && (tile.aligned >> port.tensor & 1) != 0;
    MoveRun<kWidth, kAligned ? 16 / SizeBytes(port.type) : 1>(inside, move);
  }

  // For a whole warp. The lanes of a row share its terms, also those that have no column.
  template <Port port>
  HONE_DEVICE Real SumOfRow(int row, bool is_needed) const {
    static_assert(!tile.swapped, "A row sum goes by the tile's rows.");
    Real sum = 0;
    if (is_needed && row < Min(rows_.end, rows_.first + tile.rows) &&
        tensors_.template Has<port>(row, 0)) {
      const auto* const terms = tensors_.template At<port>(row, 0);
      for (int i = own_column_ / kWidth; i < tensors_.template Terms<port>(); i += kLanes)
        sum += static_cast<Real>(Widen(LoadGlobal(terms + i)));
    }
    return CombineLanes<Reducer::kSum, kLanes>(sum);
  }

  HONE_DEVICE void RunRow(int row, int inside, Arguments& elements) {
    ForEach<E::kInputs.kSize>([&]<int i>() {
      constexpr Port kPort = E::kInputs[i];
      using T = Stored<kPort.type>;
      int wanted = (needs_ >> i & 1) != 0 ? inside : 0;
      if constexpr (kPort.row_map == RowMap::kOfA) {
        if (wanted > 0 && !tensors_.template Has<kPort>(row, 0)) wanted = 0;
      }
      if constexpr (kPort.IsRowSum()) {
        const Real sum = SumOfRow<kPort>(row, (needs_ >> i & 1) != 0);
        HONE_UNROLL
        for (int v = 0; v < kWidth; ++v) elements[v].inputs[i] = sum;
      } else {
        ForEachRun<kPort>(wanted, [&]<int count>(int first) {
          const auto run = LoadGlobal(reinterpret_cast<const Vector<T, count>*>(
              tensors_.template At<E::kInputs[i]>(row, column_ + first)));
          HONE_UNROLL
          for (int v = 0; v < count; ++v) elements[first + v].inputs[i] = Widen(run.values[v]);
        });
      }
    });
    typename E::Results results[kWidth];
    ForEach<E::kPhases>([&]<int phase>() {
      HONE_UNROLL
      for (int v = 0; v < kWidth; ++v) results[v] = E::template Apply<phase>(elements[v]);
      ForEach<kReductions>([&]<int i>() {
        if constexpr (E::kReductions[i].phase == phase) Reduce<i>(row, inside, results, elements);
      });
    });
    ForEach<E::kOutputs.kSize>([&]<int i>() {
      using T = Stored<E::kOutputs[i].type>;
      ForEachRun<E::kOutputs[i]>(inside, [&]<int count>(int first) {
        Vector<T, count> run;
        HONE_UNROLL
        for (int v = 0; v < count; ++v) run.values[v] = Narrow<T>(results[first + v].outputs[i]);
        StoreGlobal(reinterpret_cast<Vector<T, count>*>(
                        tensors_.template At<E::kOutputs[i]>(row, column_ + first)),
                    run);
      });
    });
  }

  template <int i>
  HONE_DEVICE void Reduce(int row, int inside, const typename E::Results (&results)[kWidth],
                          Arguments& elements) {
    constexpr Port kPort = E::kReductions[i];
    constexpr Axis kAxis = AxisOf(kPort, tile.swapped);
    constexpr int kGroup = kAxis == Axis::kRows ? tile.columns : kPort.block_columns;
    constexpr int kOwn = Min(kGroup, kWidth);
    HONE_UNROLL
    for (int first = 0; first < kWidth; first += kOwn) {
      Real all = Identity<kPort.reducer, Real>();
      HONE_UNROLL
      for (int v = first; v < first + kOwn; ++v) {
        if (v < inside) all = Combine<kPort.reducer>(all, results[v].terms[i]);
      }
      all = CombineLanes<kPort.reducer, kGroup / kOwn>(all);
      const bool leads = first < inside && (own_column_ + first) % kGroup == 0;
      if constexpr (kAxis == Axis::kRows) {
        if (leads) Contribute<kPort, false>(tensors_, tile_column_, row, all);
      } else if constexpr (kAxis == Axis::kBoth) {
        if (leads)
          StoreGlobal(tensors_.template At<kPort>(row, column_ + first),
                      Narrow<Stored<kPort.type>>(all));
        HONE_UNROLL
        for (int v = first; v < first + kOwn; ++v) elements[v].blocks[i] = all;
      } else {
        Real& carried = carried_[i][kAxis == Axis::kColumns ? first : 0];
        carried = Combine<kPort.reducer>(carried, all);
      }
    }
  }

  template <Port port>
  HONE_DEVICE void CombineThreads(SharedAddress spare, const Real (&carried)[kWidth]) const {
    constexpr Axis kAxis = AxisOf(port, tile.swapped);
    const int thread = ThreadIndex();
    const auto slot = [spare](int index) { return static_cast<U32>(spare + index * sizeof(Real)); };
    const auto combined = [&](int first, int count, int stride) {
      Real all = Identity<port.reducer, Real>();
      for (int i = 0; i < count; ++i)
        all = Combine<port.reducer>(all, LoadShared<Real>(slot(first + i * stride)));
      return all;
    };
    if constexpr (kAxis == Axis::kColumns) {
      HONE_UNROLL
      for (int v = 0; v < kWidth; ++v) StoreShared(slot(thread * kWidth + v), carried[v]);
      SyncBlock();
      const int first = tile_column_ * tile.columns;
      for (int i = thread; i < Min(tensors_.params.columns - first, +tile.columns);
           i += tile.threads) {
        Contribute<port, false>(tensors_, rows_.slot, first + i,
                                combined(i, kRowsAtOnce, tile.columns));
      }
      SyncBlock();
    } else if constexpr (kAxis == Axis::kNeither) {
      StoreShared(slot(thread), CombineLanes<port.reducer, 32>(carried[0]));
      SyncBlock();
      const I64 part =
          rows_.slot * DivideUp(I64{tensors_.params.columns}, +tile.columns) + tile_column_;
      if (thread == 0)
        Contribute<port, false>(tensors_, part, 0, combined(0, tile.threads / 32, 32));
      SyncBlock();
    }
  }

  const Tensors<E, tile.swapped> tensors_;
  const RowTile rows_;
  const int tile_column_;
  const int own_column_;  // In the tile.
  const int column_;
  U32 needs_ = 0;
  Real carried_[Max(kReductions, 1)][kWidth];
};

}  // namespace hone::device
