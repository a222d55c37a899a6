// The step that quantises A on a GPU.
#pragma once

#include "kernels/device/chunks.cuh"
#include "kernels/device/ptx/grid.cuh"
#include "kernels/device/ptx/sync.cuh"
#include "kernels/device/quantise.cuh"

namespace hone::device {

// A thread takes chunks of 8 values. A team of threads shares a scale: a whole block for a row, or
// else 16 lanes for 128 of K. With `aligned`, each row is whole chunks at multiples of 16 bytes.
// With `constant_b`, the product may start before this step does. With `repeats`, the grid may be
// too small for the used rows, and its blocks go on until those are done.
template <typename T, ScaledBy by, bool aligned, bool constant_b, bool repeats>
class Quantise {
 public:
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  using Params = QuantiseParams<T>;

  HONE_DEVICE static void Run(const Params& params) {
    if constexpr (constant_b) AllowNextGrid();
    RunBlock(params, BlockIndex());
    if constexpr (repeats) {
      const U32 teams = LoadGlobal(params.used_rows) * TeamsInRow(params);
      HONE_NO_UNROLL
      for (U32 index = BlockIndex() + BlockCount(); index < DivideUp<U32>(teams, kThreads / kTeam);
           index += BlockCount()) {
        if constexpr (kByRows) SyncBlock();  // The last row's maxima are in shared memory.
        RunBlock(params, index);
      }
    }
  }

 private:
  static constexpr bool kByRows = by == ScaledBy::kRow;
  static constexpr int kChunk = 8;
  static constexpr int kTeam = kByRows ? kThreads : kQuantisedBlock / kChunk;
  static constexpr int kStride = kTeam * kChunk;  // Between a thread's chunks.
  static constexpr int kShare = kByRows && aligned ? 4 : 1;
  static constexpr int kWarpThreads = 32;
  using Share = Chunks<T, kShare>;
  using Chunk = Vector<T, kChunk>;

  HONE_DEVICE static U32 TeamsInRow(const Params& params) {
    return kByRows ? 1 : Max(DivideUp<U32>(params.k, kQuantisedBlock), 1U);
  }

  HONE_DEVICE static void RunBlock(const Params& params, U32 index) {
    // The divisions pass while the previous grid ends.
    const U32 in_row = TeamsInRow(params);
    const U32 team = index * (kThreads / kTeam) + ThreadIndex() / kTeam;
    const U32 row = Opaque(static_cast<int>(team / in_row));
    const U32 block = team - row * in_row;
    const U32 batch = params.batches == 1 ? 0 : row / Max(params.rows, 1);
    const I64 own_row = row - batch * params.rows;
    WaitForPreviousGrid();
    if constexpr (!constant_b) AllowNextGrid();

    const bool exists = row < (params.used_rows == nullptr ? I64{params.rows} * params.batches
                                                           : LoadGlobal(params.used_rows));
    const I64 source =
        exists && params.sources != nullptr ? LoadGlobal(params.sources + row) : own_row;
    const T* const from =
        params.from.data + batch * params.from.batch_stride + source * params.from.leading;
    const U32 first = block * kQuantisedBlock + ThreadIndex() % kTeam * kChunk;
    const U32 end = exists ? params.k : 0;
    const Share kept = Load(from, first, end);
    // Only a long row has more, which is loaded twice.
    const auto for_each_share = [&](auto use) {
      use(kept, first);
      if constexpr (kByRows) {
        HONE_NO_UNROLL
        for (U32 k = first + kShare * kStride; k < end; k += kShare * kStride)
          use(Load(from, k, end), k);
      }
    };

    float* const scales = params.scales.data + batch * params.scales.batch_stride;
    float scale = 1;
    if constexpr (by == ScaledBy::kTensor) {
      if (exists) scale = LoadGlobal(scales);
    } else {
      float greatest = 0;
      for_each_share([&](const Share& share, U32) { greatest = GreatestOf(share, greatest); });
      scale = ScaleFor(GreatestOfTeam(greatest));
      if (ThreadIndex() % kTeam == 0 && (kByRows ? exists : first < end))
        StoreGlobal(scales + block * params.scales.leading + own_row, scale);
    }
    const Divisor<by> divisor(scale);
    E4M3* const to = params.to + row * params.to_leading;
    for_each_share([&](const Share& share, U32 k) { Store(share, divisor, to, k, end); });
  }

  HONE_DEVICE static Share Load(const T* row, U32 k, U32 end) {
    Share share;
    HONE_UNROLL
    for (int i = 0; i < kShare; ++i, k += kStride) {
      if constexpr (aligned) {
        if (k < end) share.Load(i, row + k);
      } else {
        Chunk chunk;
        HONE_UNROLL
        for (int j = 0; j < kChunk; ++j)
          chunk.values[j] = k + j < end ? LoadGlobal(row + k + j) : T{};
        share.Set(i, chunk);
      }
    }
    return share;
  }

  HONE_DEVICE static void Store(const Share& share, const Divisor<by>& divisor, E4M3* row, U32 k,
                                U32 end) {
    HONE_UNROLL
    for (int i = 0; i < kShare && k < end; ++i, k += kStride) {
      const Chunk chunk = share[i];
      Vector<U16, kChunk / 2> pairs;
      HONE_UNROLL
      for (int j = 0; j < kChunk; j += 2) {
        pairs.values[j / 2] = static_cast<U16>(NarrowPair<E4M3>(
            divisor.Into(Widen(chunk.values[j])), divisor.Into(Widen(chunk.values[j + 1]))));
      }
      StoreGlobal(reinterpret_cast<decltype(pairs)*>(row + k), pairs);
    }
  }

  HONE_DEVICE static float GreatestOf(const Share& share, float greatest) {
    HONE_UNROLL
    for (int i = 0; i < kShare; ++i) {
      const Chunk chunk = share[i];
      HONE_UNROLL
      for (const T value : chunk.values)
        greatest = Maximum(greatest, HONE_LIBM(fabsf)(Widen(value)));
    }
    return greatest;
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
