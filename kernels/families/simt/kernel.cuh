// GEMM by plain FMA. A block takes one tile of D, and each thread keeps a small tile of sums in
// registers. While one stage of shared memory is multiplied, the next is on its way from global
// memory. Every sum runs through K in order, so its bits depend on no knob.
#pragma once

#include "kernels/device/epilogue/tile_pass.cuh"
#include "kernels/device/moe_steps.cuh"
#include "kernels/device/ptx/registers.cuh"
#include "kernels/device/quantise_rows.cuh"
#include "kernels/device/repack.cuh"
#include "kernels/device/tile_scheduler.cuh"
#include "kernels/families/simt/copy.cuh"
#include "kernels/families/simt/lines.cuh"
#include "kernels/families/simt/sums.cuh"

namespace hone::device {

// `Spec` has the types A, B, Sum and Epilogue, and the constants kLayout (a simt::BlockLayout),
// kPass (a layout::PassTile), kGrids (a layout::ScaleGrids), kGathers, kInterleaved, kStoreElements
// and kBlocksPerSm. With no elements to store at once, the sums go through shared memory and the
// epilogue; else they are D.
template <typename Spec>
class SimtKernel {
 public:
  using E = typename Spec::Epilogue;
  using Sum = typename Spec::Sum;
  using Real = typename E::Real;
  using Output = Stored<E::kOutputs[0].type>;

  static constexpr int kThreads = Spec::kLayout.Threads();
  static constexpr int kBlocksPerSm = Spec::kBlocksPerSm;

  struct Params {
    GlobalTensor<const typename Spec::A> a;
    GlobalTensor<const typename Spec::B> b;
    ScaleTensors scales;
    EpilogueParams<E> epilogue;
    int k;
    TileGrid grid;
  };

  HONE_DEVICE static void Run(const Params& params) {
    if (E::kGrouped && WorkOf(params, BlockIndex(), 0).rows.IsEmpty()) return;
    for (int part = 0; part < kParts; ++part) {
      Sums sums;
      if (params.k > 0) SumOverK(params, WorkOf(params, BlockIndex(), part), sums);
      if constexpr (kStoreElements > 0) {
        StoreSums(params, WorkOf(params, Opaque(BlockIndex()), part), sums);
      } else {
        ShareSums(part, sums);
      }
    }
    if constexpr (kStoreElements == 0) RunEpilogue(params, WorkOf(params, Opaque(BlockIndex()), 0));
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

  using Sums = ThreadSums<Sum, kOuter.thread_lines, kInner.thread_lines>;
  using Reader = LineReader<Sum, Spec::kLayout>;

  struct Work {
    RowTile rows;
    int tile_column;
    int first_inner;  // The first line of the block's tile, and all the lines that the operand has.
    int inner_lines;
  };

  HONE_DEVICE static constexpr simt::BlockLayout Layout() { return Spec::kLayout; }

  HONE_DEVICE static Work WorkOf(const Params& params, int block, int part) {
    const Tile tile = params.grid.At(block);
    const int columns = params.epilogue.columns;
    const int tile_column = kSwapped ? tile.m : tile.n;
    const int first = tile_column * kInner.lines;
    return {RowTileOf(params.epilogue, tile.batch, kSwapped ? tile.n : tile.m, kOuter.lines),
            tile_column,
            E::kPairing == Pairing::kHalves ? first + part * columns
                                            : kParts * first + part * kInner.lines,
            kParts * columns};
  }

  // A row holds the sums of each part in turn.
  HONE_DEVICE static SharedAddress SumAt(int row, int column) {
    return SharedBase() + 2 * kStageBytes + (row * kParts * kInner.lines + column) * sizeof(Real);
  }

  HONE_DEVICE static void ShareSums(int part, const Sums& sums) {
    constexpr int kRun =
        Min<int>(Spec::kLayout.inner.RunLines(), simt::kVectorBytes / sizeof(Real));
    HONE_UNROLL
    for (int i = 0; i < kOuter.thread_lines; ++i) {
      const int row = Layout().outer.LineOf(Layout().OuterThread(ThreadIndex()), i);
      HONE_UNROLL
      for (int j = 0; j < kInner.thread_lines; j += kRun) {
        const int column = Layout().inner.LineOf(Layout().InnerThread(ThreadIndex()), j);
        Vector<Real, kRun> run;
        HONE_UNROLL
        for (int v = 0; v < kRun; ++v) run.values[v] = static_cast<Real>(sums.Get(i, j + v));
        StoreShared(SumAt(row, part * kInner.lines + column), run);
      }
    }
    SyncBlock();
  }

  HONE_DEVICE static void RunEpilogue(const Params& params, const Work& work) {
    using Pass = TilePass<E, Spec::kPass>;
    const auto load = [](int row, int column, int inside, typename Pass::Products& products) {
      HONE_UNROLL
      for (int i = 0; i < kParts * Pass::kWidth; ++i) {
        const int part = i % kParts;
        if (i / kParts >= inside) continue;
        products[part][i / kParts] =
            LoadShared<Real>(SumAt(row, SourceColumn(E::kPairing, PartOf(E::kPairing, part),
                                                     column + i / kParts, +kInner.lines)));
      }
    };
    Pass(params.epilogue, work.rows, work.tile_column).Run(SumAt(kOuter.lines, 0), load);
  }

  template <bool of_a, simt::OperandLayout layout>
  HONE_DEVICE static auto CopierOf(const Params& params, int batch, int first_line, int lines) {
    using Scales = Dequantiser<Spec::kGrids, Spec::kInterleaved, of_a>;
    using Copier = TileCopier<Either<of_a, typename Spec::A, typename Spec::B>, Sum, layout,
                              kThreads, Scales, of_a && Spec::kGathers>;
    const Scales scales = {params.scales, batch};
    if constexpr (of_a) {
      return Copier(params.a, scales, first_line, lines, params.epilogue.groups);
    } else {
      return Copier(params.b, scales, first_line, lines, params.epilogue.groups);
    }
  }

  HONE_DEVICE static void SumOverK(const Params& params, const Work& work, Sums& sums) {
    auto outer =
        CopierOf<!kSwapped, kOuter>(params, work.rows.batch, work.rows.first, work.rows.end);
    auto inner =
        CopierOf<kSwapped, kInner>(params, work.rows.batch, work.first_inner, work.inner_lines);
    int k_left = params.k;
    const auto load = [&] {
      outer.Load(k_left);
      inner.Load(k_left);
    };
    const auto store = [&](SharedAddress stage) {
      outer.Store(stage, params.k - k_left, params.k);
      inner.Store(stage + kOuterBytes, params.k - k_left, params.k);
    };

    load();
    store(SharedBase());
    SyncBlock();
    // Lines are read one k ahead, so that a stage's last products hide the wait for the next. Those
    // read after the last stage are not used.
    Reader reader(SharedBase());
    auto next = reader.Read(0);
    U32 offset = 0;
    do {
      k_left -= kOuter.depth;
      if (k_left > 0) load();
      HONE_NO_UNROLL
      for (int end = kUnrolledK; end <= kOuter.depth; end += kUnrolledK) {
        HONE_UNROLL
        for (int k = 1; k <= kUnrolledK; ++k) {
          const auto lines = next;
          if (k == kUnrolledK && end == kOuter.depth) {
            // One barrier a stage is enough: a thread that refills a stage has passed the barrier
            // of the one between, which the others reach only after they have read that stage.
            offset ^= kStageBytes;
            if (k_left > 0) store(SharedBase() + offset);
            SyncBlock();
          }
          if (k == kUnrolledK) reader = Reader(SharedBase() + offset, end % kOuter.depth);
          next = reader.Read(k % kUnrolledK);
          sums.AddProducts(lines.outer, lines.inner);
        }
      }
    } while (k_left > 0);
  }

  HONE_DEVICE static void StoreSums(const Params& params, const Work& work, const Sums& sums) {
    const int thread = Opaque(ThreadIndex());
    const int outer_thread = Layout().OuterThread(thread);
    const int inner_thread = Layout().InnerThread(thread);
    const Tensors<E, kSwapped> tensors = {params.epilogue, work.rows.batch};
    HONE_UNROLL
    for (int i = 0; i < kOuter.thread_lines; ++i) {
      const int outer = work.rows.first + Layout().outer.LineOf(outer_thread, i);
      if (outer >= work.rows.end) continue;
      Output* const line = tensors.template At<E::kOutputs[0]>(outer, 0);
      HONE_UNROLL
      for (int j = 0; j < kInner.thread_lines; j += kStoreElements) {
        const int inner = work.first_inner + Layout().inner.LineOf(inner_thread, j);
        StoreVector(line + inner, work.inner_lines - inner,
                    [&](int v) { return Narrow<Output>(sums.Get(i, j + v)); });
      }
    }
  }

  // Stores the first `inside` of kStoreElements sums.
  template <typename Finished>
  HONE_DEVICE static void StoreVector(Output* to, int inside, Finished finished) {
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
