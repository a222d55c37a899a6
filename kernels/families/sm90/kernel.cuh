// Hopper's GEMM. Each role walks the block's work items, and they meet only in a ring of stages:
//
//   loader, one thread ------ TMA: tiles, block scales ---+
//                                                         +--> stages --> consumers, 1 to 4 -> D
//   copiers, 0 to 2 warps --- cp.async: scales, rows of A +               (wgmma, epilogue)
//
// A tile's rows are cut into slabs of 64, which is one wgmma. Each of a consumer's four warps holds
// one strip of 16 rows in each of its slabs. Two consumers share a tile of 256 rows like this:
//
//   consumer  |         0         |            1            |
//   slab      |    0    |    1    |     2     |      3      |
//   strip     | 0 1 2 3 | 4 5 6 7 | 8 9 10 11 | 12 13 14 15 |
//   warp      | 0 1 2 3 | 0 1 2 3 | 4 5  6  7 |  4  5  6  7 |
#pragma once

#include "kernels/device/moe_steps.cuh"
#include "kernels/device/ptx/atomic.cuh"
#include "kernels/device/ptx/registers.cuh"
#include "kernels/device/quantise_rows.cuh"
#include "kernels/device/repack.cuh"
#include "kernels/families/sm90/consumer.cuh"
#include "kernels/families/sm90/copier.cuh"
#include "kernels/families/sm90/loader.cuh"
#include "kernels/families/sm90/prefetch.cuh"

namespace hone::device::sm90 {

// `Spec` has the types Left, Right and Epilogue, the layout::Sm90Block kBlock, and kStoresBits:
// the sums are s32, and reach D through the epilogue of an f32 with their bits.
template <typename Spec>
class Kernel {
  static constexpr layout::Sm90Block kBlock = Spec::kBlock;
  static constexpr int kInputMaps = 1 + kBlock.parts_of_b + (kBlock.scales.by_tma ? 1 : 0);
  using E = typename Spec::Epilogue;

  static_assert(kBlock.tile_columns % 8 == 0 && kBlock.tile_columns <= 256,
                "wgmma has up to 256 columns, in eights.");
  static_assert(kBlock.tile_depth % kBlock.InstructionDepth() == 0, "A stage is whole wgmmas.");
  static_assert(kBlock.mma_depth <= kBlock.stages, "The ring must hold the stages in flight.");
  static_assert(kBlock.split_k == 1 || !kBlock.splits_tail, "K is split in one way at most.");

 public:
  static constexpr int kThreads = kBlock.Threads();
  static constexpr int kBlocksPerSm = kBlock.blocks_per_sm;

  using Params = TmaParams<E, kBlock, kInputMaps>;

  HONE_DEVICE static void Run(const Params& params) {
    const int lane = ThreadIndex() % layout::kWarpThreads;
    // The shuffle tells the compiler that this is uniform, and so are the descriptors made from it.
    const int warp = Shuffle(ThreadIndex() / layout::kWarpThreads, 0);
    const Work<kBlock> work(params.sizes);
    const TileCoord first = warp == kLoaderWarp ? FirstCoord(work) : TileCoord();
    SetUp(params, work, warp, lane);

    if (warp >= kLoaderWarp) {
      if constexpr (kMovesRegisters) ShrinkRegisters<kBlock.ProducerRegisters()>();
      if (warp == kLoaderWarp && ElectOne()) Load(params, work, first);
      if constexpr (kCopierWarps > 0) {
        if (warp > kLoaderWarp && warp <= kLoaderWarp + kCopierWarps &&
            !LoaderBringsScales<kBlock>(params.direct))
          RunCopier(params.direct, params.epilogue, work);
      }
    } else {
      if constexpr (kMovesRegisters) GrowRegisters<kBlock.ConsumerRegisters()>();
      Consumer<Spec>(params.epilogue, params.maps + kInputMaps, work, warp, lane).Run();
    }
  }

  // A later kernel, which takes the tail's tiles through the epilogue. It has only consumers.
  struct FinishTail {
    using Params = Kernel::Params;
    static constexpr int kThreads = kBlock.consumers * layout::kWarpgroupThreads;
    static constexpr int kBlocksPerSm = 1;

    HONE_DEVICE static void Run(const Params& params) {
      const int lane = ThreadIndex() % layout::kWarpThreads;
      const int warp = Shuffle(ThreadIndex() / layout::kWarpThreads, 0);
      const Work<kBlock> work(params.sizes, BlockIndex() % kClusterBlocks);
      Consumer<Spec>(params.epilogue, params.maps + kInputMaps, work, warp, lane).FinishTail();
    }
  };

 private:
  static constexpr int kLoaderWarp = kBlock.ConsumerWarps();
  static constexpr int kCopierWarps = kBlock.CopierWarps();
  static constexpr int kClusterBlocks = kBlock.ClusterBlocks();
  static constexpr bool kMovesRegisters = kBlock.MovesRegisters();
  static constexpr bool kAllowsNextGrid = E::kReductions.kSize > 0 || kBlock.splits_tail ||
                                          kBlock.Overlaps();
  // The second product of a layer of experts need not wait for its groups. It can start only once
  // the first has waited for them.
  static constexpr bool kWaitsForGroups = E::kGrouped && kBlock.head_start != layout::HeadStart::kB;

  // The loader's divisions pass while other warps set the block up. Groups are not yet known.
  HONE_DEVICE static TileCoord FirstCoord(const Work<kBlock>& work) {
    if (E::kGrouped || work.First() >= work.End()) return {};
    const TileCoord coord = work.CoordOf(work.First());
    return {Opaque(coord.row), Opaque(coord.column), Opaque(coord.batch)};
  }

  HONE_DEVICE static void Load(const Params& params, const Work<kBlock>& work,
                               const TileCoord& first) {
    const auto run = [&](auto scales_of) {
      RunLoader(params.maps, kBlock.swap_ab ? params.epilogue.rows : params.epilogue.columns, work,
                first, params.part_starts, scales_of);
    };
    if constexpr (kBlock.scales.by_tma) {
      if (LoaderBringsScales<kBlock>(params.direct)) {
        run([&](const TileCoord& coord) {
          return ScaleLoader<E, kBlock>(params.maps[kInputMaps - 1], params.direct, params.epilogue,
                                        coord);
        });
        CopyAsyncCommit();
        return CopyAsyncWait<0>();
      }
    }
    run([](const TileCoord&) { return NoScales(); });
  }

  HONE_DEVICE static void SetUp(const Params& params, const Work<kBlock>& work, int warp,
                                int lane) {
    constexpr int kReaders = kBlock.ConsumersPerTile() * kBlock.Slices() * layout::kWarpgroupWarps;
    if constexpr (PrefetchesB(kBlock)) {
      if (warp == 0 || warp == 3) {
        PrefetchB<E, kBlock, 2 * layout::kWarpThreads>(params.direct, params.epilogue, work,
                                                       warp % 2 * layout::kWarpThreads + lane);
      }
    }
    if (warp == 1 && ElectOne()) {
      HONE_UNROLL
      for (const TensorMap& map : params.maps) PrefetchTensorMap(map);
    }
    if (warp == 2 && ElectOne()) {
      Stages<kBlock>(work).Initialize(kReaders, LoaderBringsScales<kBlock>(params.direct)
                                                    ? 1
                                                    : kCopierWarps * layout::kWarpThreads);
      if constexpr (kBlock.split_k > 1) typename Consumer<Spec>::Split(work, lane).Initialize();
      FenceMbarrierInit();
      // The plan's next step, or the next call, can then be waiting on the device.
      if constexpr (kAllowsNextGrid && !kWaitsForGroups) AllowNextGrid();
    }
    if constexpr (E::kGrouped) {
      if (warp == 0) {
        if constexpr (kWaitsForGroups) {
          WaitForOperands<kBlock>();
          if constexpr (kAllowsNextGrid) AllowNextGrid();
        } else {
          Fence();  // This SM's L1 may hold the ends of an earlier call.
        }
        work.FindGroups(params.epilogue.groups, lane);
      }
    }
    SyncBlock();
    if constexpr (kClusterBlocks > 1) ClusterArriveRelaxed();
    if constexpr (kBlock.Peers() > 1) ClusterWait();
  }
};

}  // namespace hone::device::sm90
