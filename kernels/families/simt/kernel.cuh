// GEMM by plain FMA. A block takes one tile of D, and each thread keeps a small tile of sums in
// registers. While one stage of shared memory is multiplied, the next is on its way from global
// memory. Every sum runs through K in order, so its bits depend on no knob.
#pragma once

#include "kernels/device/epilogue/tile_pass.cuh"
#include "kernels/device/ptx/registers.cuh"
#include "kernels/device/tile_scheduler.cuh"
#include "kernels/families/simt/copy.cuh"

namespace hone::device {

// `Spec` has the types Element and Epilogue, and the constants kLayout (a simt::BlockLayout), kPass
// (a layout::PassTile), kStoreElements and kBlocksPerSm. With no elements to store at once, the
// sums go through shared memory and the epilogue; else they are D.
template <typename Spec>
class SimtKernel {
 public:
  using Element = typename Spec::Element;
  using E = typename Spec::Epilogue;
  using Sum = typename E::Real;
  using Output = Stored<E::kOutputs[0].type>;

  static constexpr int kThreads = Spec::kLayout.Threads();
  static constexpr int kBlocksPerSm = Spec::kBlocksPerSm;

  struct Params {
    GlobalTensor<const Element> a;
    GlobalTensor<const Element> b;
    EpilogueParams<E> epilogue;
    int k;
    TileGrid grid;
  };

  HONE_DEVICE static void Run(const Params& params) {
    for (int part = 0; part < kParts; ++part) {
      Sums sums = {};
      if (params.k > 0) SumOverK(params, WorkOf(params, BlockIndex(), part), sums);
      if constexpr (kStoreElements > 0) {
        StoreSums(params, WorkOf(params, Opaque(BlockIndex()), part), sums);
      } else {
        ShareSums(part, sums);
      }
    }
    if constexpr (kStoreElements == 0) {
      const Tile tile = params.grid.At(Opaque(BlockIndex()));
      RunEpilogue(params, tile.batch, kSwapped ? tile.n : tile.m, kSwapped ? tile.m : tile.n);
    }
  }

 private:
  static constexpr bool kSwapped = Spec::kPass.swapped;
  static constexpr int kParts = Spec::kLayout.shared_parts == 2 ? 2 : 1;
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

  HONE_DEVICE static Work WorkOf(const Params& params, int block, int part) {
    const Tile tile = params.grid.At(block);
    const int columns = params.epilogue.columns;
    const int first = (kSwapped ? tile.m : tile.n) * kInner.lines;
    return {{(kSwapped ? tile.n : tile.m) * kOuter.lines, params.epilogue.rows},
            {E::kPairing == Pairing::kHalves ? first + part * columns
                                             : kParts * first + part * kInner.lines,
             kParts * columns},
            tile.batch};
  }

  // A row holds the sums of each part in turn.
  HONE_DEVICE static SharedAddress SumAt(int row, int column) {
    return SharedBase() + 2 * kStageBytes + (row * kParts * kInner.lines + column) * sizeof(Sum);
  }

  HONE_DEVICE static void ShareSums(int part, const Sums& sums) {
    constexpr int kRun = Spec::kLayout.inner.RunLines();
    HONE_UNROLL
    for (int i = 0; i < kOuter.thread_lines; ++i) {
      const int row = Layout().outer.LineOf(Layout().OuterThread(ThreadIndex()), i);
      HONE_UNROLL
      for (int j = 0; j < kInner.thread_lines; j += kRun) {
        const int column = Layout().inner.LineOf(Layout().InnerThread(ThreadIndex()), j);
        Vector<Sum, kRun> run;
        HONE_UNROLL
        for (int v = 0; v < kRun; ++v) run.values[v] = sums[i][j + v];
        StoreShared(SumAt(row, part * kInner.lines + column), run);
      }
    }
    SyncBlock();
  }

  HONE_DEVICE static void RunEpilogue(const Params& params, int batch, int tile_row,
                                      int tile_column) {
    using Pass = TilePass<E, Spec::kPass>;
    const auto load = [](int row, int column, int inside, typename Pass::Products& products) {
      HONE_UNROLL
      for (int i = 0; i < kParts * Pass::kWidth; ++i) {
        const int part = i % kParts;
        if (i / kParts >= inside) continue;
        products[part][i / kParts] =
            LoadShared<Sum>(SumAt(row, SourceColumn(E::kPairing, PartOf(E::kPairing, part),
                                                    column + i / kParts, +kInner.lines)));
      }
    };
    Pass(params.epilogue, batch, tile_row, tile_column).Run(SumAt(kOuter.lines, 0), load);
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
    const int thread = Opaque(ThreadIndex());
    const int outer_thread = Layout().OuterThread(thread);
    const int inner_thread = Layout().InnerThread(thread);
    const Tensors<E, kSwapped> tensors = {params.epilogue, work.batch};
    HONE_UNROLL
    for (int i = 0; i < kOuter.thread_lines; ++i) {
      const int outer = work.outer.first + Layout().outer.LineOf(outer_thread, i);
      if (outer >= work.outer.lines) continue;
      Output* const line = tensors.template At<E::kOutputs[0]>(outer, 0);
      HONE_UNROLL
      for (int j = 0; j < kInner.thread_lines; j += kStoreElements) {
        const int inner = work.inner.first + Layout().inner.LineOf(inner_thread, j);
        StoreVector(line + inner, work.inner.lines - inner, &sums[i][j]);
      }
    }
  }

  // Stores the first `inside` of kStoreElements sums.
  HONE_DEVICE static void StoreVector(Output* to, int inside, const Sum* sums) {
    const auto finished = [&](int i) { return Narrow<Output>(sums[i]); };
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
