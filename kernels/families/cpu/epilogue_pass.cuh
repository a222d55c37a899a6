// Runs an epilogue over a block's finished sums, in runs of columns that the compiler vectorises.
#pragma once

#include "kernels/device/epilogue/tensors.cuh"
#include "kernels/epilogue/node.cuh"
#include "support/arithmetic.h"

namespace hone::cpu {

using device::Combine;
using device::ForEach;
using device::Identity;
using device::Stored;
using epilogue::Axis;
using epilogue::Port;

// A block's share of D, and its sums: a row has those of each part in turn, `pitch` apart.
template <typename Sum>
struct FinishedTile {
  int tile_row;
  int tile_column;
  int row;
  int column;
  int rows;
  int columns;
  const Sum* sums;
  int pitch;
};

// A tile is one part of each reduction that crosses it.
template <typename E, bool swapped, typename Sum>
class EpiloguePass {
 public:
  using Real = typename E::Real;

  EpiloguePass(const device::EpilogueParams<E>& params, int batch, const FinishedTile<Sum>& tile)
      : tensors_{params, batch}, tile_(tile) {}

  void Run(device::I64 part_of_scalar) {
    shared_.alpha = static_cast<Real>(tensors_.params.alpha);
    shared_.beta = static_cast<Real>(tensors_.params.beta);
    ForEach<E::kScalars.kSize>([&]<int i>() {
      shared_.scalars[i] = device::Widen(*tensors_.template At<E::kScalars[i]>(0, 0));
    });
    needs_ = E::Prepare(shared_);
    ForEach<kReductions>([&]<int i>() {
      constexpr Port kPort = E::kReductions[i];
      constexpr Axis kAxis = AxisOf(kPort, swapped);
      const Real identity = Identity<kPort.reducer, Real>();
      if constexpr (kAxis == Axis::kRows) {
        for (int row = 0; row < tile_.rows; ++row) {
          if (Has<kPort>(row)) PartOfRow<kPort>(row) = identity;
        }
      } else if constexpr (kAxis != Axis::kBoth) {
        parts_[i] = kAxis == Axis::kColumns
                        ? tensors_.template PartAt<kPort>(tile_.tile_row, tile_.column)
                        : tensors_.template PartAt<kPort>(part_of_scalar, 0);
        for (int j = 0; j < (kAxis == Axis::kColumns ? tile_.columns : 1); ++j)
          parts_[i][j] = identity;
      }
    });
    for (int row = 0; row < tile_.rows; ++row) {
      if (!Has<E::kOutputs[0]>(row)) continue;
      for (int column = 0; column < tile_.columns; column += kRun) {
        RunColumns(row, column, Min(kRun, tile_.columns - column));
      }
    }
  }

 private:
  static constexpr int kRun = epilogue::kMaxBlockColumns;
  static constexpr int kInputs = E::kInputs.kSize;
  static constexpr int kOutputs = E::kOutputs.kSize;
  static constexpr int kReductions = E::kReductions.kSize;

  void RunColumns(int row, int column, int count) {
    ForEach<kInputs>([&]<int i>() {
      if ((needs_ >> i & 1) == 0) return;
      const bool exists = Has<E::kInputs[i]>(row);
      if constexpr (E::kInputs[i].IsRowSum()) {
        const Real sum = exists ? SumOfRow<E::kInputs[i]>(row) : 0;
        for (int v = 0; v < count; ++v) inputs_[i][v] = sum;
      } else {
        for (int v = 0; v < count; ++v)
          inputs_[i][v] = exists ? device::Widen(*At<E::kInputs[i]>(row, column + v)) : 0;
      }
    });
    ForEach<E::kPhases>([&]<int phase>() {
      Apply<phase>(row, column, count);
      ForEach<kReductions>([&]<int i>() {
        if constexpr (E::kReductions[i].phase == phase) Reduce<i>(row, column, count);
      });
    });
    ForEach<kOutputs>([&]<int i>() {
      constexpr Port kPort = E::kOutputs[i];
      const auto first = At<kPort>(row, column);
      const auto step = kPort.column_major == swapped ? 1 : At<kPort>(row, column + 1) - first;
      for (int v = 0; v < count; ++v)
        first[v * step] = device::Narrow<Stored<kPort.type>>(outputs_[i][v]);
    });
  }

  template <int phase>
  __attribute__((flatten)) void Apply(int row, int column, int count) {
    constexpr int kParts = E::kPairing == epilogue::Pairing::kNone ? 1 : 2;
    const int pitch = tile_.pitch;
    const Sum* const sums = tile_.sums + device::I64{row} * kParts * pitch;
    typename E::Arguments in = shared_;
    _Pragma("GCC ivdep") for (int v = 0; v < count; ++v) {
      ForEach<kParts>([&]<int part>() {
        in.acc[part] =
            sums[SourceColumn(E::kPairing, PartOf(E::kPairing, part), column + v, pitch)];
      });
      if constexpr (E::kPartner > 0) in.acc[1] = sums[(column + v) ^ E::kPartner];
      in.column = swapped ? tile_.row + row : tile_.column + column + v;
      ForEach<kInputs>([&]<int i>() { in.inputs[i] = inputs_[i][v]; });
      ForEach<kReductions>([&]<int i>() { in.blocks[i] = terms_[i][v]; });
      const typename E::Results out = E::template Apply<phase>(in);
      ForEach<kOutputs>([&]<int i>() { outputs_[i][v] = out.outputs[i]; });
      ForEach<kReductions>([&]<int i>() {
        if constexpr (E::kReductions[i].phase == phase) terms_[i][v] = out.terms[i];
      });
    }
  }

  template <Port port>
  Real SumOfRow(int row) const {
    static_assert(!swapped, "A row sum goes by the tile's rows.");
    const auto* const terms = At<port>(row, 0);
    Real sum = 0;
    for (int i = 0; i < tensors_.template Terms<port>(); ++i)
      sum += static_cast<Real>(device::Widen(terms[i]));
    return sum;
  }

  // The terms of a block become its result.
  template <int i>
  void Reduce(int row, int column, int count) {
    constexpr Port kPort = E::kReductions[i];
    constexpr Axis kAxis = AxisOf(kPort, swapped);
    Real* const terms = terms_[i];
    if constexpr (kAxis == Axis::kColumns) {
      Real* const part = parts_[i] + column;
      for (int v = 0; v < count; ++v) part[v] = Combine<kPort.reducer>(part[v], terms[v]);
    } else if constexpr (kAxis == Axis::kBoth) {
      for (int first = 0; first < count; first += kPort.block_columns) {
        const int length = Min(kPort.block_columns, count - first);
        const Real all = Fold<kPort.reducer>(terms + first, length);
        *At<kPort>(row, column + first) = device::Narrow<Stored<kPort.type>>(all);
        for (int v = first; v < first + length; ++v) terms[v] = all;
      }
    } else {
      Real& part = kAxis == Axis::kRows ? PartOfRow<kPort>(row) : *parts_[i];
      part = Combine<kPort.reducer>(part, Fold<kPort.reducer>(terms, count));
    }
  }

  // Half onto half, which vectorises without reordering.
  template <epilogue::Reducer reducer>
  static Real Fold(Real* terms, int count) {
    for (; count > 1; count -= count / 2) {
      const Real* const upper = terms + (count - count / 2);
      _Pragma("GCC ivdep") for (int v = 0; v < count / 2; ++v) terms[v] =
          Combine<reducer>(terms[v], upper[v]);
    }
    return terms[0];
  }

  template <Port port>
  Real& PartOfRow(int row) const {
    return *tensors_.template PartAt<port>(tile_.tile_column, tile_.row + row);
  }

  // Groups are never swapped, so their indices go by the tile's rows.
  template <Port port>
  bool Has(int row) const {
    return tensors_.template Has<port>(tile_.row + row, 0);
  }

  template <Port port>
  auto At(int row, int column) const {
    return tensors_.template At<port>(tile_.row + row, tile_.column + column);
  }

  const device::Tensors<E, swapped> tensors_;
  const FinishedTile<Sum> tile_;
  typename E::Arguments shared_ = {};
  device::U32 needs_ = 0;
  Real* parts_[Max(kReductions, 1)] = {};
  Real inputs_[Max(kInputs, 1)][kRun] = {};
  Real outputs_[kOutputs][kRun];
  Real terms_[Max(kReductions, 1)][kRun] = {};
};

}  // namespace hone::cpu
