// Blackwell's GEMM. A loader streams tiles of A and B into shared memory by TMA, one thread
// multiplies them into tensor memory, and four warps take each finished accumulator through the
// epilogue while the next one fills. Blocks are persistent.
#pragma once

#include "kernels/device/moe_steps.cuh"
#include "kernels/device/ptx/grid.cuh"
#include "kernels/device/quantise_rows.cuh"
#include "kernels/device/repack.cuh"
#include "kernels/families/sm100/loader.cuh"
#include "kernels/families/sm100/multiplier.cuh"
#include "kernels/families/sm100/retile.cuh"
#include "kernels/families/sm100/tile_sums.cuh"
#include "kernels/families/sm100/widening.cuh"
#include "kernels/families/tma/params.cuh"
#include "kernels/families/tma/placement.cuh"

namespace hone::device::sm100 {

// `Spec` is as for sm90::Kernel, with a layout::Sm100Block.
template <typename Spec>
class Kernel {
  static constexpr layout::Sm100Block kBlock = Spec::kBlock;
  using E = typename Spec::Epilogue;
  static constexpr int kInputMaps = kBlock.ScaleTiles() > 0 ? 4 : 2;

 public:
  static constexpr int kThreads = kBlock.Threads();
  static constexpr int kBlocksPerSm = 1;

  using Params = TmaParams<E, kBlock, kInputMaps>;

  HONE_DEVICE static void Run(const Params& params) {
    const int lane = ThreadIndex() % layout::kWarpThreads;
    // The shuffle tells the compiler that this is uniform.
    const int warp = Shuffle(ThreadIndex() / layout::kWarpThreads, 0);
    const Work<kBlock> work(params.sizes);
    const U32 first_column = SetUp(params, work, warp, lane);
    const Buffers<kBlock> buffers(first_column);

    if (warp < layout::kWarpgroupWarps) {
      Drain(params, work, buffers, warp, lane);
    } else if (warp == kLoaderWarp) {
      if (kBlock.gathers || ElectOne())
        Loader<E, kBlock>(params.maps, params.epilogue, work, lane).Run();
    } else if (warp == kMultiplierWarp) {
      if (work.Rank() == 0 && ElectOne()) Multiplier<kBlock>(buffers).Run(work);
    } else if constexpr (kBlock.Widens()) {
      WidenWeights<typename Spec::Left, typename Spec::Right>(
          work, buffers, params.direct.scales.zero, params.epilogue.rows,
          static_cast<int>(params.direct.k), warp, lane);
    }

    SyncWarp();
    SyncPairOrBlock();
    if (warp == kMultiplierWarp) TensorFree<kBlocks>(first_column, kColumns);
  }

 private:
  using Epilogue = StripEpilogue<E, kBlock.strips>;
  static constexpr int kBlocks = kBlock.cluster_rows;
  static constexpr int kColumns = kBlock.AllocatedColumns();
  static constexpr int kLoaderWarp = kBlock.LoaderWarp();
  static constexpr int kMultiplierWarp = kLoaderWarp + 1;
  static constexpr int kRunDepth = kBlock.RunDepth();
  static constexpr bool kStartsEarly = kBlock.Overlaps() || kBlock.strips.IsAtomic();

  HONE_DEVICE static void SyncPairOrBlock() {
    if constexpr (kBlocks == 1) {
      SyncBlock();
    } else {
      ClusterArriveRelaxed();
      ClusterWait();
    }
  }

  // Returns the address of the block's tensor memory.
  HONE_DEVICE static U32 SetUp(const Params& params, const Work<kBlock>& work, int warp, int lane) {
    constexpr int kAddressOffset = kBlock.AddressOffset();
    if (warp == kLoaderWarp && ElectOne()) {
      HONE_UNROLL
      for (const TensorMap& map : params.maps) PrefetchTensorMap(map);
      Buffers<kBlock>::Initialize();
    }
    SyncWarp();
    if constexpr (kBlocks > 1) SyncPairOrBlock();
    if (warp == kMultiplierWarp) {
      TensorAllocate<kBlocks>(SharedBase() + kAddressOffset, kColumns);
      // The later steps of a layer of experts count on its routing being done when they start.
      if constexpr (E::kGrouped && kStartsEarly) WaitForPreviousGrid();
      // No sooner, or the next grid could hold the columns while it waits for this one.
      if constexpr (kBlock.Overlaps() || E::kReductions.kSize > 0) AllowNextGrid();
    }
    if constexpr (kStartsEarly) WaitForPreviousGrid();
    if constexpr (E::kGrouped) {
      if (warp == 0) work.FindGroups(params.epilogue.groups, lane);
    }
    SyncBlock();
    return LoadShared<U32>(SharedBase() + kAddressOffset);
  }

  HONE_DEVICE static void Drain(const Params& params, const Work<kBlock>& work,
                                Buffers<kBlock> buffers, int warp, int lane) {
    constexpr int kEpilogueOffset = kBlock.EpilogueOffset();
    constexpr int kBarrier = 1;
    using Sum = Either<kSame<typename Spec::Right, I8> && !Spec::kStoresBits, int, float>;
    Epilogue epilogue(params.epilogue, params.maps + kInputMaps, SharedBase() + kEpilogueOffset,
                      warp, lane);
    SumReader<kBlock> reader(buffers, warp, lane);
    for (const U32 index : work.Items()) {
      const auto tile = PlaceTile<1, 1>(params.epilogue, work, work.CoordOf(index),
                                        warp * kBlock.strips.strips, [](int) { return true; });
      if constexpr (E::kScalars.kSize + E::kInputs.kSize > 0) epilogue.Prefetch(tile);
      if constexpr (kRunDepth == 0) {
        epilogue.Run(tile, WholeSums<kBlock, Sum>(reader, tile), kBarrier);
      } else {
        ScaledSums<E, kBlock> sums(params.direct.scales, params.epilogue, tile, lane);
        HONE_NO_UNROLL
        for (int k = 0; k < work.Steps(index) * kBlock.tile_depth; k += kRunDepth)
          sums.AddRun(reader, k, k < static_cast<int>(params.direct.k));
        epilogue.Run(tile, sums, kBarrier);
      }
    }
    epilogue.Finish();
  }
};

}  // namespace hone::device::sm100
