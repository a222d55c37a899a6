// Where an epilogue's tensors lie, for GPU and CPU kernels.
//
// Kernels speak of their own rows and columns. Rows run along M, or along N if `swapped`.
#pragma once

#include "kernels/device/epilogue/epilogue.cuh"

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
};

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
           kPort.Offset(swapped ? column : row, n, tensor.leading);
  }

  template <Port port>
  HONE_INLINE Real* PartAt(I64 part, int index) const {
    const GlobalTensor<void>& tensor = params.tensors[port.tensor];
    return static_cast<Real*>(tensor.data) + batch * tensor.batch_stride + part * tensor.leading +
           index;
  }
};

// What a finishing step takes.
template <typename Real, typename T>
struct FinishParams {
  GlobalTensor<const Real> parts;
  GlobalTensor<T> output;
  I64 part_count;
  int length;
};

}  // namespace hone::device
