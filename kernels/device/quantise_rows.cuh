// The step that quantises A on a GPU.
#pragma once

#include "kernels/device/ptx/grid.cuh"
#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/ptx/sync.cuh"
#include "kernels/device/quantise.cuh"

namespace hone::device {

// A thread takes chunks of 8 values. A team of threads shares a scale: a whole block for a row, or
// else 16 lanes for 128 of K. With `constant_b`, the product may start before this step does.
template <typename T, ScaledBy by, bool aligned, bool constant_b>
class Quantise {
 public:
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  using Params = QuantiseParams<T>;

  HONE_DEVICE static void Run(const Params& params) {
    if constexpr (constant_b) AllowNextGrid();
    WaitForPreviousGrid();
    if constexpr (!constant_b) AllowNextGrid();

    const U32 in_row = by == ScaledBy::kRow ? 1 : DivideUp(params.k, kQuantisedBlock);
    const U32 team = static_cast<U32>(BlockIndex()) * (kThreads / kTeam) + ThreadIndex() / kTeam;
    const U32 row = team / in_row;
    const U32 block = team % in_row;
    const U32 batch = params.batches == 1 ? 0 : row / params.rows;
    const bool exists = row < (params.used_rows == nullptr ? I64{params.rows} * params.batches
                                                           : LoadGlobal(params.used_rows));
    const I64 own_row = row - batch * params.rows;
    const I64 source =
        exists && params.sources != nullptr ? LoadGlobal(params.sources + row) : own_row;
    const T* const from =
        params.from.data + batch * params.from.batch_stride + source * params.from.leading;
    const I64 first = block * kQuantisedBlock + ThreadIndex() % kTeam * kChunk;
    const I64 end = !exists ? 0 : by == ScaledBy::kRow ? params.k : Min<I64>(first + 1, params.k);

    float* const scales = params.scales.data + batch * params.scales.batch_stride;
    float scale = 0;
    if constexpr (by == ScaledBy::kTensor) {
      if (exists) scale = LoadGlobal(scales);
    } else {
      float greatest = 0;
      for (I64 k = first; k < end; k += kTeam * kChunk) {
        const Chunk chunk = Load(from, k, params.k);
        HONE_UNROLL
        for (const T value : chunk.values)
          greatest = Maximum(greatest, HONE_LIBM(fabsf)(Widen(value)));
      }
      scale = ScaleFor(GreatestOfTeam(greatest));
      if (exists && ThreadIndex() % kTeam == 0)
        StoreGlobal(scales + block * params.scales.leading + own_row, scale);
    }
    // The second load finds its chunk in the L1.
    for (I64 k = first; k < end; k += kTeam * kChunk) {
      const Chunk chunk = Load(from, k, params.k);
      Vector<U16, kChunk / 2> pairs;
      HONE_UNROLL
      for (int i = 0; i < kChunk; i += 2) {
        pairs.values[i / 2] = static_cast<U16>(
            NarrowPair<E4M3>(Widen(chunk.values[i]) / scale, Widen(chunk.values[i + 1]) / scale));
      }
      StoreGlobal(reinterpret_cast<decltype(pairs)*>(params.to + row * params.to_leading + k),
                  pairs);
    }
  }

 private:
  static constexpr int kChunk = 8;
  static constexpr int kTeam = by == ScaledBy::kRow ? kThreads : kQuantisedBlock / kChunk;
  static constexpr int kWarpThreads = 32;
  using Chunk = Vector<T, kChunk>;

  HONE_DEVICE static Chunk Load(const T* row, I64 k, int all_k) {
    if (aligned && k + kChunk <= all_k) return LoadGlobal(reinterpret_cast<const Chunk*>(row + k));
    Chunk chunk;
    HONE_UNROLL
    for (int i = 0; i < kChunk; ++i)
      chunk.values[i] = k + i < all_k ? LoadGlobal(row + k + i) : T{};
    return chunk;
  }

  // For all threads.
  HONE_DEVICE static float GreatestOfTeam(float own) {
    HONE_UNROLL
    for (int mask = 1; mask < Min(+kTeam, +kWarpThreads); mask *= 2)
      own = Maximum(own, ShuffleXor(own, mask));
    if constexpr (kTeam > kWarpThreads) {
      const auto slot = [](int warp) { return SharedBase() + warp * 4; };
      if (ThreadIndex() % kWarpThreads == 0) StoreShared(slot(ThreadIndex() / kWarpThreads), own);
      SyncBlock();
      HONE_UNROLL
      for (int warp = 0; warp < kTeam / kWarpThreads; ++warp)
        own = Maximum(own, LoadShared<float>(slot(warp)));
    }
    return own;
  }
};

}  // namespace hone::device
