// Where an epilogue's tensors lie, for GPU and CPU kernels.
//
// Kernels speak of their own rows and columns. Rows run along M, or along N if `swapped`.
#pragma once

#include "kernels/device/epilogue/epilogue.cuh"
#include "kernels/device/groups.cuh"

namespace hone::device {

// As EpiloguePlan passes it. For a reduction that a later step finishes, the tensor holds its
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

  const EpilogueParams<E>& params;
  int batch;

  template <Port port>
  HONE_INLINE Stored<port.type>* At(int row, int column) const {
    constexpr Port kPort = port;
    const GlobalTensor<void>& tensor = params.tensors[kPort.tensor];
    const I64 n = epilogue::SourceColumn<I64>(E::kPairing, kPort.part, swapped ? row : column,
                                              params.columns);
    return static_cast<Stored<port.type>*>(tensor.data) +
           (kPort.per_batch ? batch * tensor.batch_stride : 0) +
           kPort.Offset(Mapped<port>(swapped ? column : row), n, tensor.leading);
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
      return LoadConstant(
          (port.row_map == RowMap::kOfA ? params.groups.a_rows : params.groups.d_rows) + m);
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

  // Where the `index`th result goes. Negative for a row past the last group's, which has no parts.
  HONE_INLINE I64 ElementOf(I64 index) const {
    if (index >= length) return -1;
    if constexpr (E::kGrouped && port.shape == Shape::kPerRow) {
      const Groups& groups = by_group.groups;
      if (index >= groups.End(groups.count - 1)) return -1;
      if constexpr (port.row_map == RowMap::kOfD) return LoadConstant(groups.d_rows + index);
    }
    return index;
  }

  // Returns the first of a batch's parts, and sets how many there are.
  HONE_INLINE const typename E::Real* PartsOf(int batch, I64& count) const {
    count = part_count;
    if constexpr (kByGroup) {
      if (count == 0) return parts.data;
      const int start = by_group.groups.Start(batch);
      count = DivideUp(I64{Max(by_group.groups.End(batch) - start, 0)}, by_group.tile_rows) *
              by_group.in_slot;
      return parts.data + I64{Groups::FirstSlot(batch, start, by_group.tile_rows)} *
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
