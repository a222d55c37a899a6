// The steps around a layer's two products on a GPU.
#pragma once

#include "kernels/device/chunks.cuh"
#include "kernels/device/moe.cuh"
#include "kernels/device/ptx/atomic.cuh"
#include "kernels/device/ptx/grid.cuh"
#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/ptx/sync.cuh"

namespace hone::device {

// A counting sort, with a block for each expert. Each block reads all the ids, which are few beside
// an expert's weights. So it needs no atomics, no cleared counters and nothing from another block.
// A thread loads `run` ids at once.
template <int topk, int threads, int run>
class Route {
 public:
  static constexpr int kThreads = threads;
  static constexpr int kBlocksPerSm = 1;
  using Params = RouteParams;

  HONE_DEVICE static void Run(const Params& params) {
    AllowNextGrid();
    WaitForPreviousGrid();
    const U32 expert = BlockIndex();

    Counts own = {};
    ForEachPair(params, [&](U32, U32 id) {
      own.earlier += id < expert ? 1 : 0;
      own.same += id == expert ? 1 : 0;
    });
    int row = FirstRow(own);
    if (ThreadIndex() == threads - 1) StoreGlobal(params.ends + expert, row + own.same);
    if (own.same == 0 && expert != 0) return;

    ForEachPair(params, [&](U32 pair, U32 id) {
      if (id == expert) {
        StoreGlobal(params.rows + pair, row);
        StoreGlobal(params.tokens + row++, static_cast<int>(pair / topk));
      } else if (expert == 0 && id >= static_cast<U32>(params.groups)) {
        StoreGlobal(params.rows + pair, -1);
      }
    });
  }

 private:
  static constexpr int kWarpThreads = 32;

  // Of the pairs that go to earlier experts, and to the block's.
  struct alignas(8) Counts {
    int earlier;
    int same;
  };

  // This thread's pairs, with their ids. As an unsigned number, a negative id is above every
  // expert's.
  template <typename Use>
  HONE_DEVICE static void ForEachPair(const Params& params, Use use) {
    const U32 pairs = params.pairs;
    HONE_NO_UNROLL
    for (U32 first = ThreadIndex(); first < pairs; first += run * threads) {
      int ids[run];
      HONE_UNROLL
      for (int i = 0; i < run; ++i)
        ids[i] = LoadGlobal(params.ids + Min(first + i * threads, pairs - 1));
      HONE_UNROLL
      for (int& id : ids) id = Opaque(id);
      HONE_UNROLL
      for (int i = 0; i < run; ++i) {
        if (first + i * threads < pairs) use(first + i * threads, ids[i]);
      }
    }
  }

  // For all threads. A thread's rows follow those of earlier experts, and of earlier threads.
  HONE_DEVICE static int FirstRow(const Counts& own) {
    const int lane = ThreadIndex() % kWarpThreads;
    const int warp = ThreadIndex() / kWarpThreads;
    Counts so_far = own;
    HONE_UNROLL
    for (int distance = 1; distance < kWarpThreads; distance *= 2) {
      const int earlier = Shuffle(so_far.earlier, lane - distance);
      const int same = Shuffle(so_far.same, lane - distance);
      if (lane >= distance) so_far = {so_far.earlier + earlier, so_far.same + same};
    }
    const auto slot = [](int of_warp) { return SharedBase() + of_warp * sizeof(Counts); };
    if (lane == kWarpThreads - 1) StoreShared(slot(warp), so_far);
    SyncBlock();
    int row = so_far.same - own.same;
    _Pragma("unroll 8") for (int other = 0; other < threads / kWarpThreads; ++other) {
      const Counts counts = LoadShared<Counts>(slot(other));
      row += counts.earlier + (other < warp ? counts.same : 0);
    }
    return row;
  }
};

// Puts the tokens in the order of the rows, where TMA can load them. A block takes a row, and
// more if the grid is smaller than the used rows.
template <typename T, bool aligned>
struct CopyTokens {
  static constexpr int kThreads = 128;
  static constexpr int kBlocksPerSm = 8;
  static constexpr int kChunk = 16 / sizeof(T);
  static constexpr int kStride = kThreads * kChunk;
  static constexpr int kRun = 4;  // The chunks whose loads are in flight together.

  struct Params {
    GlobalTensor<const T> from;
    T* to;
    I64 to_leading;
    const int* tokens;
    const int* used_rows;
    int columns;
  };

  HONE_DEVICE static void Run(const Params& params) {
    AllowNextGrid();
    WaitForPreviousGrid();
    const U32 used_rows = LoadGlobal(params.used_rows);
    HONE_NO_UNROLL
    for (U32 row = BlockIndex(); row < used_rows; row += BlockCount()) CopyRow(params, row);
  }

  HONE_DEVICE static void CopyRow(const Params& params, U32 row) {
    const T* const from = params.from.data + LoadGlobal(params.tokens + row) * params.from.leading;
    T* const to = params.to + row * params.to_leading;
    const U32 columns = params.columns;
    const U32 in_chunks = aligned ? columns / kChunk * kChunk : 0;
    HONE_NO_UNROLL
    for (U32 first = ThreadIndex() * kChunk; first < in_chunks; first += kRun * kStride) {
      Chunks<T, kRun> chunks;
      HONE_UNROLL
      for (int i = 0; i < kRun; ++i) {
        if (first + i * kStride < in_chunks) chunks.Load(i, from + first + i * kStride);
      }
      HONE_UNROLL
      for (int i = 0; i < kRun; ++i) {
        if (first + i * kStride < in_chunks)
          StoreGlobal(reinterpret_cast<Vector<T, kChunk>*>(to + first + i * kStride), chunks[i]);
      }
    }
    HONE_NO_UNROLL
    for (U32 column = in_chunks + ThreadIndex(); column < columns; column += kThreads)
      StoreGlobal(to + column, LoadGlobal(from + column));
  }
};

// Adds up each token's results in the order of its ids. A thread takes 16 bytes of a row of D.
template <typename T, int topk, bool aligned>
class SumResults {
 public:
  static constexpr int kThreads = 128;
  static constexpr int kBlocksPerSm = 4;
  using Params = SumParams<T>;

  HONE_DEVICE static void Run(const Params& params) {
    const U32 in_row = DivideUp<U32>(params.columns, kThreads * kChunk);
    const I64 token = static_cast<U32>(BlockIndex()) / in_row;
    const I64 first =
        (I64{static_cast<U32>(BlockIndex()) % in_row} * kThreads + ThreadIndex()) * kChunk;
    // This grid starts only once the first product has waited for the routing. The fence is for an
    // L1 that holds the rows of an earlier call.
    Fence();
    Pairs pairs = LoadPairs(params, token, 0);
    WaitForPreviousGrid();
    AllowNextGrid();
    if (first >= params.columns) return;

    float sums[kChunk] = {};
    HONE_NO_UNROLL
    for (int slot = 0; slot < topk; slot += kRun) {
      if (slot > 0) pairs = LoadPairs(params, token, slot);
      Add(params, pairs, first, sums);
    }

    Chunk chunk;
    HONE_UNROLL
    for (int i = 0; i < kChunk; ++i) chunk.values[i] = Narrow<T>(sums[i]);
    T* const to = params.d.data + token * params.d.leading + first;
    if (aligned && first + kChunk <= params.columns)
      return StoreGlobal(reinterpret_cast<Chunk*>(to), chunk);
    HONE_UNROLL
    for (int i = 0; i < kChunk; ++i) {
      if (first + i < params.columns) StoreGlobal(to + i, chunk.values[i]);
    }
  }

 private:
  static constexpr int kChunk = 16 / sizeof(T);
  static constexpr int kRun = Min(topk, 8);  // The pairs whose loads are in flight together.
  using Chunk = Vector<T, kChunk>;

  struct Pairs {
    int rows[kRun];
    float weights[kRun];
  };

  HONE_DEVICE static Pairs LoadPairs(const Params& params, I64 token, int first_slot) {
    Pairs pairs;
    HONE_UNROLL
    for (int i = 0; i < kRun; ++i) {
      const I64 pair = token * topk + Min(first_slot + i, topk - 1);
      pairs.rows[i] = first_slot + i < topk ? LoadGlobal(params.rows + pair) : -1;
      pairs.weights[i] = LoadGlobal(params.weights + pair);
    }
    return pairs;
  }

  // Neither the result nor the weight of a pair with no expert counts, since either may be NaN.
  HONE_DEVICE static void Add(const Params& params, const Pairs& pairs, I64 column,
                              float (&sums)[kChunk]) {
    Chunks<T, kRun> chunks;
    HONE_UNROLL
    for (int i = 0; i < kRun; ++i) {
      const int row = pairs.rows[i];
      if (row >= 0) chunks.Load(i, params.results + row * params.results_leading + column);
    }
    HONE_UNROLL
    for (int i = 0; i < kRun; ++i) {
      const Chunk chunk = chunks[i];
      const float weight = pairs.rows[i] < 0 ? 0 : pairs.weights[i];
      HONE_UNROLL
      for (int j = 0; j < kChunk; ++j)
        sums[j] = MultiplyAdd(weight, Widen(chunk.values[j]), sums[j]);
    }
  }
};

}  // namespace hone::device
