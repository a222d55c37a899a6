// Where an epilogue's tensors lie, for GPU and CPU kernels.
//
// Kernels speak of their own rows and columns. Rows run along M, or along N if `swapped`.
#pragma once

#include "kernels/device/epilogue/epilogue.cuh"
#include "kernels/device/groups.cuh"

namespace hone::device {

// For a reduction that a later step finishes, the tensor holds its
// parts: `leading` apart, each as long as the output.
template <typename E>
struct EpilogueParams {
  GlobalTensor<void> tensors[E::kTensors];
  double alpha;
  double beta;
  int rows;
  int columns;
  Groups groups;
};

// The tile of rows in a slot. Without groups, that is its number in the batch.
template <typename E>
HONE_INLINE RowTile RowTileOf(const EpilogueParams<E>& params, int batch, int slot, int tile_rows) {
  if constexpr (E::kGrouped) {
    return params.groups.At(slot, tile_rows);
  } else {
    return {batch, slot, slot * tile_rows, params.rows};
  }
}

// The tensors of one batch.
template <typename E, bool swapped>
struct Tensors {
  using Real = typename E::Real;

  static constexpr bool kScatters = E::kOutputs[0].row_map == RowMap::kOfD;

  const EpilogueParams<E>& params;
  int batch;

  // For an element of the product: false if its row's index is outside the port's tensor, which
  // then has no place for it. An input counts as zero there.
  template <Port port>
  HONE_INLINE bool Has(int row, int column) const {
    return port.row_map == RowMap::kNone || Mapped<port>(swapped ? column : row) >= 0;
  }

  // False if it is scattered nowhere. It then takes no part in any reduction either.
  HONE_INLINE bool Keeps(int row, int column) const { return Has<E::kOutputs[0]>(row, column); }

  template <Port port>
  HONE_INLINE Stored<port.type>* At(int row, int column) const {
    constexpr Port kPort = port;
    const GlobalTensor<void>& tensor = params.tensors[kPort.tensor];
    const I64 n = epilogue::SourceColumn<I64>(E::kPairing, kPort.part, swapped ? row : column,
                                              swapped ? params.rows : params.columns);
    return static_cast<Stored<port.type>*>(tensor.data) +
           (kPort.per_batch ? batch * tensor.batch_stride : 0) +
           kPort.Offset(Mapped<port>(swapped ? column : row), n, tensor.leading);
  }

  // How many elements a row sum adds up.
  template <Port port>
  HONE_INLINE int Terms() const {
    return static_cast<int>(params.tensors[port.tensor].leading);
  }

  template <Port port>
  HONE_INLINE Real* PartAt(I64 part, int index) const {
    const GlobalTensor<void>& tensor = params.tensors[port.tensor];
    return static_cast<Real*>(tensor.data) + batch * tensor.batch_stride + part * tensor.leading +
           Mapped<port>(index);
  }

  template <Port port>
  HONE_INLINE int Mapped(int m) const {
    if constexpr (port.row_map == RowMap::kNone) {
      return m;
    } else {
      return port.row_map == RowMap::kOfA ? params.groups.RowOfA(m) : params.groups.RowOfD(m);
    }
  }
};

// Where each group's parts lie among all, which are in the order of their slots.
struct GroupParts {
  Groups groups;
  int tile_rows;
  int in_slot;
};

// What the step that finishes a reduction takes.
template <typename E, Port port>
struct FinishParams {
  static constexpr bool kByGroup = E::kGrouped && port.per_batch;

  // Where the `index`th result goes. Negative for a row that has no parts: one past the last
  // group's, or one that is scattered nowhere.
  HONE_INLINE I64 ElementOf(I64 index) const {
    if (index >= length) return -1;
    if constexpr (E::kGrouped && port.shape == Shape::kPerRow) {
      const Groups& groups = by_group.groups;
      if (index >= groups.UsedRows()) return -1;
      if constexpr (port.row_map == RowMap::kOfD) return groups.RowOfD(static_cast<int>(index));
    }
    return index;
  }

  // Returns the first of a batch's parts, and sets how many there are.
  HONE_INLINE const typename E::Real* PartsOf(int batch, I64& count) const {
    count = part_count;
    if constexpr (kByGroup) {
      if (count == 0) return parts.data;
      const RowSpan span = by_group.groups.SpanOf(batch);
      count = DivideUp(I64{span.end - span.start}, by_group.tile_rows) * by_group.in_slot;
      return parts.data + I64{Groups::FirstSlot(batch, span.start, by_group.tile_rows)} *
                              by_group.in_slot * parts.leading;
    } else {
      return parts.data + batch * parts.batch_stride;
    }
  }

  GlobalTensor<const typename E::Real> parts;
  GlobalTensor<Stored<port.type>> output;
  I64 part_count;
  int length;
  GroupParts by_group;
};

}  // namespace hone::device
