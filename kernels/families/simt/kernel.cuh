// GEMM by plain FMA. A block takes one tile of D, and each thread keeps a small tile of sums in
// registers. While one stage of shared memory is multiplied, the next is on its way from global
// memory. Every sum runs through K in order, so its bits depend on no knob.
#pragma once

#include "kernels/device/ptx/sync.cuh"
#include "kernels/device/tile_scheduler.cuh"
#include "kernels/families/simt/copy.cuh"

namespace hone::device {

// `Spec` has the types Element, Sum and Output, and the constants kLayout (a simt::BlockLayout),
// kColumnMajorD, kStoreElements and kBlocksPerSm.
template <typename Spec>
class SimtKernel {
 public:
  using Element = typename Spec::Element;
  using Sum = typename Spec::Sum;
  using Output = typename Spec::Output;

  static constexpr int kThreads = Spec::kLayout.Threads();
  static constexpr int kBlocksPerSm = Spec::kBlocksPerSm;

  struct Params {
    GlobalTensor<const Element> a;
    GlobalTensor<const Element> b;
    GlobalTensor<Output> d;
    int m;
    int n;
    int k;
    TileGrid grid;
  };

  HONE_DEVICE static void Run(const Params& params) {
    const Tile tile = params.grid.At(BlockIndex());
    const Span rows = {tile.m * (kSwapped ? kInner.lines : kOuter.lines), params.m};
    const Span columns = {tile.n * (kSwapped ? kOuter.lines : kInner.lines), params.n};
    const Work work = {kSwapped ? columns : rows, kSwapped ? rows : columns, tile.batch};
    Sums sums = {};
    if (params.k > 0) SumOverK(params, work, sums);
    StoreSums(params, work, sums);
  }

 private:
  static constexpr bool kSwapped = Spec::kColumnMajorD;
  static constexpr simt::OperandLayout kOuter = Spec::kLayout.outer;
  static constexpr simt::OperandLayout kInner = Spec::kLayout.inner;
  static constexpr int kOuterBytes = kOuter.Bytes();
  static constexpr int kStageBytes = Spec::kLayout.StageBytes();
  // Longer unrolling overflows the instruction cache.
  static constexpr int kUnrolledK = Min(kOuter.depth, 16);
  static constexpr int kStoreElements = Spec::kStoreElements;

  using Sums = Sum[kOuter.thread_lines][kInner.thread_lines];

  // The first line of the block's tile, and all the lines that the operand has.
  struct Span {
    int first;
    int lines;
  };

  struct Work {
    Span outer;
    Span inner;
    int batch;
  };

  HONE_DEVICE static constexpr simt::BlockLayout Layout() { return Spec::kLayout; }

  // The epilogue: from the finished sum at a place in D to what is stored there.
  HONE_DEVICE static Output Finish(const Params& /*params*/, Sum sum, int /*batch*/, int /*row*/,
                                   int /*column*/) {
    return Narrow<Output>(sum);
  }

  HONE_DEVICE static void SumOverK(const Params& params, const Work& work, Sums& sums) {
    TileCopier<Element, Sum, kOuter, kThreads> outer(kSwapped ? params.b : params.a, work.batch,
                                                     work.outer.first, work.outer.lines);
    TileCopier<Element, Sum, kInner, kThreads> inner(kSwapped ? params.a : params.b, work.batch,
                                                     work.inner.first, work.inner.lines);
    int k_left = params.k;
    outer.Load(k_left);
    inner.Load(k_left);
    // One barrier a step is enough: a thread that refills a stage has passed the barrier of the
    // step between, which the others reach only after they have read that stage.
    for (U32 stage_offset = 0; k_left > 0; stage_offset ^= kStageBytes) {
      const SharedAddress stage = SharedBase() + stage_offset;
      outer.Store(stage);
      inner.Store(stage + kOuterBytes);
      SyncBlock();
      k_left -= kOuter.depth;
      if (k_left > 0) {
        outer.Load(k_left);
        inner.Load(k_left);
      }
      MultiplyStage(stage, sums);
    }
  }

  HONE_DEVICE static void MultiplyStage(SharedAddress stage, Sums& sums) {
    HONE_NO_UNROLL
    for (int first_k = 0; first_k < kOuter.depth; first_k += kUnrolledK) {
      const SharedAddress outer_tile = stage + Layout().outer.Offset({0, first_k});
      const SharedAddress inner_tile = stage + kOuterBytes + Layout().inner.Offset({0, first_k});
      HONE_UNROLL
      for (int k = 0; k < kUnrolledK; ++k) {
        Sum outer[kOuter.thread_lines];
        Sum inner[kInner.thread_lines];
        ReadLines<kOuter>(outer_tile, Layout().OuterThread(ThreadIndex()), k, outer);
        ReadLines<kInner>(inner_tile, Layout().InnerThread(ThreadIndex()), k, inner);
        HONE_UNROLL
        for (int i = 0; i < kOuter.thread_lines; ++i) {
          HONE_UNROLL
          for (int j = 0; j < kInner.thread_lines; ++j) {
            sums[i][j] = MultiplyAdd(outer[i], inner[j], sums[i][j]);
          }
        }
      }
    }
  }

  template <simt::OperandLayout layout>
  HONE_DEVICE static void ReadLines(SharedAddress tile, int thread, int k, Sum* values) {
    constexpr simt::OperandLayout kLayout = layout;
    constexpr int kRun = kLayout.RunLines();
    HONE_UNROLL
    for (int first = 0; first < kLayout.thread_lines; first += kRun) {
      const auto run =
          LoadShared<Vector<Sum, kRun>>(tile + kLayout.Offset({kLayout.LineOf(thread, first), k}));
      HONE_UNROLL
      for (int i = 0; i < kRun; ++i) values[first + i] = run.values[i];
    }
  }

  HONE_DEVICE static void StoreSums(const Params& params, const Work& work, const Sums& sums) {
    const int outer_thread = Layout().OuterThread(ThreadIndex());
    const int inner_thread = Layout().InnerThread(ThreadIndex());
    HONE_UNROLL
    for (int i = 0; i < kOuter.thread_lines; ++i) {
      const int outer = work.outer.first + Layout().outer.LineOf(outer_thread, i);
      if (outer >= work.outer.lines) continue;
      HONE_UNROLL
      for (int j = 0; j < kInner.thread_lines; j += kStoreElements) {
        const int inner = work.inner.first + Layout().inner.LineOf(inner_thread, j);
        StoreVector(params, work, outer, inner, &sums[i][j]);
      }
    }
  }

  // Stores those of kStoreElements sums that lie inside D.
  HONE_DEVICE static void StoreVector(const Params& params, const Work& work, int outer, int inner,
                                      const Sum* sums) {
    const auto finished = [&](int i) {
      return kSwapped ? Finish(params, sums[i], work.batch, inner + i, outer)
                      : Finish(params, sums[i], work.batch, outer, inner + i);
    };
    Output* const to =
        params.d.data + work.batch * params.d.batch_stride + outer * params.d.leading + inner;
    const int inside = work.inner.lines - inner;
    if (inside >= kStoreElements) {
      Vector<Output, kStoreElements> vector;
      HONE_UNROLL
      for (int i = 0; i < kStoreElements; ++i) vector.values[i] = finished(i);
      StoreGlobal(reinterpret_cast<Vector<Output, kStoreElements>*>(to), vector);
      return;
    }
    HONE_UNROLL
    for (int i = 0; i < kStoreElements - 1; ++i) {
      if (i < inside) StoreGlobal(to + i, finished(i));
    }
  }
};

}  // namespace hone::device
