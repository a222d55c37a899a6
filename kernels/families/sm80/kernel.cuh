// GEMM by cp.async, ldmatrix and mma.sync. A block takes one tile of D. All of its threads fill a
// ring of stages and multiply them, and the sums then reach the epilogue through the same memory.
#pragma once

#include "kernels/device/epilogue/tile_pass.cuh"
#include "kernels/device/moe_steps.cuh"
#include "kernels/device/ptx/registers.cuh"
#include "kernels/device/quantise_rows.cuh"
#include "kernels/device/repack.cuh"
#include "kernels/device/tile_scheduler.cuh"
#include "kernels/families/sm80/copy.cuh"
#include "kernels/families/sm80/warp.cuh"

namespace hone::device::sm80 {

// `Spec` has the types A, B, Sum and Epilogue, and the constants kBlock (a layout::Sm80Block),
// kGrids, kGathers and kBlocksPerSm.
template <typename Spec>
class Kernel {
  static constexpr layout::Sm80Block kBlock = Spec::kBlock;
  using E = typename Spec::Epilogue;

 public:
  static constexpr int kThreads = kBlock.Threads();
  static constexpr int kBlocksPerSm = Spec::kBlocksPerSm;

  struct Params {
    GlobalTensor<const U8> a;  // Their strides are in bytes.
    GlobalTensor<const U8> b;
    ScaleTensors scales;
    EpilogueParams<E> epilogue;
    int m;
    int n;
    int k;
    TileGrid grid;
  };

  HONE_DEVICE static void Run(const Params& params) {
    {
      const Work work = WorkOf(params, BlockIndex());
      if (E::kGrouped && work.rows.IsEmpty()) return;
      Warp warp;
      SumOverK(params, work, warp);
      CopyAsyncWait<0>();
      SyncBlock();
      warp.ShareSums(SharedBase());
      SyncBlock();
    }
    RunEpilogue(params, Opaque(BlockIndex()));
  }

 private:
  using Sum = typename Spec::Sum;
  static constexpr bool kSwapped = kBlock.Widens();
  using Warp = WarpProduct<Either<kSwapped, typename Spec::B, typename Spec::A>,
                           Either<kSwapped, typename Spec::A, typename Spec::B>, Sum, kBlock>;
  static constexpr int kTileM = kSwapped ? kBlock.tile_columns : kBlock.tile_rows;
  static constexpr int kTileN = kSwapped ? kBlock.tile_rows : kBlock.tile_columns;
  static constexpr int kParts = E::kPairing == Pairing::kNone ? 1 : 2;
  static constexpr int kStages = kBlock.stages;
  static constexpr int kStageBytes = kBlock.StageBytes();

  struct Work {
    RowTile rows;  // Along M.
    int tile_n;
  };

  HONE_DEVICE static Work WorkOf(const Params& params, int block) {
    const Tile tile = params.grid.At(block);
    RowTile rows = RowTileOf(params.epilogue, tile.batch, tile.m, kTileM);
    if constexpr (!E::kGrouped) rows.end = params.m;
    return {rows, tile.n};
  }

  HONE_DEVICE static void SumOverK(const Params& params, const Work& work, Warp& warp) {
    constexpr layout::OperandTile kOfA = kSwapped ? kBlock.Right() : kBlock.Left();
    constexpr layout::OperandTile kOfB = kSwapped ? kBlock.Left() : kBlock.Right();
    constexpr int kLeftBytes = kBlock.Left().Bytes();
    constexpr int kScalesOffset = kBlock.ScalesOffset();
    constexpr int kValuesOfB = kValuesIn<typename Spec::B>;
    const auto row_of_a = [&](int line) {
      const int m = work.rows.first + line;
      if (m >= work.rows.end) return -1;
      if constexpr (Spec::kGathers) return params.epilogue.groups.RowOfA(m);
      return m;
    };
    // With halves, the tile has the same columns of each.
    const auto column_of_b = [&](U32 line) {
      constexpr int kPiece = E::kPairing == Pairing::kHalves ? kTileN / 2 : kTileN;
      const int n = work.tile_n * kPiece + line % kPiece + line / kPiece * (params.n / 2);
      return n < params.n ? n : -1;
    };
    const int batch = work.rows.batch;
    const TileCopier<kOfA, kThreads, kBlock.a_in_chunks, Spec::kGathers> a(
        params.a.data + batch * params.a.batch_stride, params.a.leading,
        Spec::kGathers ? static_cast<int>(params.epilogue.groups.rows_of_a) : params.m, row_of_a);
    const TileCopier<kOfB, kThreads, kBlock.b_in_chunks> b(
        params.b.data + batch * params.b.batch_stride, params.b.leading, params.n, column_of_b);
    const ScaleCopier<kBlock.scales, kSwapped, kThreads, Spec::kGathers> scales(
        params.scales, batch, ThreadIndex(), row_of_a, column_of_b);
    const auto fill = [&](int offset, int k, int part, int parts) {
      const SharedAddress stage = SharedBase() + offset;
      a.Copy(stage + (kSwapped ? kLeftBytes : 0), k, params.k, part, parts);
      b.Copy(stage + (kSwapped ? 0 : kLeftBytes), k / kValuesOfB, params.k / kValuesOfB, part,
             parts);
      if (part == 0) scales.Copy(stage + kScalesOffset, k, params.k);
      if (part == parts - 1) CopyAsyncCommit();
    };
    // The barrier that says a stage has landed also says that all have read the one before it.
    const auto await = [](int offset) {
      CopyAsyncWait<kStages - 2>();
      SyncBlock();
      return SharedBase() + offset;
    };
    const auto after = [](int offset) {
      return offset == (kStages - 1) * kStageBytes ? 0 : offset + kStageBytes;
    };

    HONE_NO_UNROLL
    for (int stage = 0; stage < kStages - 1; ++stage)
      fill(stage * kStageBytes, stage * kBlock.tile_depth, 0, 1);
    warp.Start(await(0));
    int free = (kStages - 1) * kStageBytes;
    HONE_NO_UNROLL
    for (int k = 0; k < params.k; k += kBlock.tile_depth) {
      const int full = after(free);
      warp.AddStage(
          SharedBase() + full,
          [&](int part, int parts) {
            fill(free, k + (kStages - 1) * kBlock.tile_depth, part, parts);
          },
          [&] { return await(after(full)); });
      free = full;
    }
  }

  HONE_DEVICE static void RunEpilogue(const Params& params, int block) {
    using Pass = TilePass<E, kBlock.pass>;
    constexpr int kWidth = Pass::kWidth;
    constexpr int kRun = Min<int>(kWidth, 16 / sizeof(Sum));
    constexpr int kPartBytes = kBlock.PartBytes();
    constexpr int kPitch = kBlock.SumsPitch();
    const auto load = [](int row, int column, int inside, typename Pass::Products& products) {
      if (inside == 0) return;
      HONE_UNROLL
      for (int first = 0; first < kParts * kWidth; first += kRun) {
        constexpr bool kHalves = E::kPairing == Pairing::kHalves;
        const int source = kHalves ? first / kWidth * kBlock.pass.columns + column + first % kWidth
                                   : kParts * column + first;
        const SharedAddress at = SharedBase() + (row * kPitch + source) * sizeof(Sum);
        auto run = LoadShared<Vector<Sum, kRun>>(at);
        HONE_UNROLL
        for (int part = 1; part < kBlock.warps_deep; ++part) {
          const auto more = LoadShared<Vector<Sum, kRun>>(at + part * kPartBytes);
          HONE_UNROLL
          for (int v = 0; v < kRun; ++v) run.values[v] += more.values[v];
        }
        HONE_UNROLL
        for (int v = first; v < first + kRun; ++v) {
          products[kHalves ? v / kWidth : v % kParts][kHalves ? v % kWidth : v / kParts] =
              static_cast<typename E::Real>(run.values[v - first]);
        }
      }
    };
    const Tile tile = params.grid.At(block);
    Pass(params.epilogue,
         RowTileOf(params.epilogue, tile.batch, kBlock.pass.swapped ? tile.n : tile.m,
                   kBlock.pass.rows),
         kBlock.pass.swapped ? tile.m : tile.n)
        .Run(SharedBase() + kBlock.warps_deep * kPartBytes, load);
  }
};

}  // namespace hone::device::sm80
