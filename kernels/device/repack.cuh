// Copies an operand whose rows start anywhere into rows that start at multiples of 16 bytes.
#pragma once

#include "kernels/device/ptx/memory.cuh"

namespace hone::device {

// A "row" runs along the contiguous dimension, and batches follow each other in `to`. It stores
// whole chunks, so a chunk of one element serves a copy that starts or ends inside a row of `to`.
template <typename T, int chunk_elements = 16 / sizeof(T)>
struct Repack {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kChunk = chunk_elements;

  struct Params {
    GlobalTensor<const T> from;
    T* to;
    I64 to_leading;
    int row_length;
    int rows;
    int batches;
  };

  HONE_DEVICE static void Run(const Params& params) {
    const I64 row_chunks = DivideUp(params.row_length, kChunk);
    const I64 chunks = row_chunks * params.rows * params.batches;
    const I64 stride = I64{BlockCount()} * kThreads;
    for (I64 index = I64{BlockIndex()} * kThreads + ThreadIndex(); index < chunks;
         index += stride) {
      const I64 row = index / row_chunks;
      const int first = static_cast<int>(index - row * row_chunks) * kChunk;
      const I64 batch = params.batches == 1 ? 0 : row / params.rows;
      const T* from = params.from.data + batch * params.from.batch_stride +
                      (row - batch * params.rows) * params.from.leading + first;
      Vector<T, kChunk> chunk;
      HONE_UNROLL
      for (int i = 0; i < kChunk; ++i) {
        chunk.values[i] = first + i < params.row_length ? LoadGlobal(from + i) : T{};
      }
      StoreGlobal(reinterpret_cast<Vector<T, kChunk>*>(params.to + row * params.to_leading + first),
                  chunk);
    }
  }
};

}  // namespace hone::device
