// Hopper's GEMM. One producer thread streams tiles of A and B into shared memory by TMA, while
// consumer warpgroups multiply them by wgmma and store the results.
#pragma once

#include "kernels/device/epilogue/direct_store.cuh"
#include "kernels/device/epilogue/staged_store.cuh"
#include "kernels/device/ptx/registers.cuh"
#include "kernels/device/repack.cuh"
#include "kernels/families/sm90/main_loop.cuh"
#include "kernels/families/sm90/split_k.cuh"

namespace hone::device::sm90 {

// `Config` has the types Input and Store, and the layout::Sm90Block kBlock.
template <typename Config>
class Kernel {
  static constexpr layout::Sm90Block kBlock = Config::kBlock;
  using Store = typename Config::Store;
  using Loop = MainLoop<typename Config::Input, kBlock>;

 public:
  static constexpr int kThreads = kBlock.Threads();
  static constexpr int kBlocksPerSm = kBlock.blocks_per_sm;

  struct Params {
    OperandMaps maps;
    Sizes sizes;
    typename Store::Params store;
  };

  HONE_DEVICE static void Run(const Params& params) {
    const int lane = ThreadIndex() % layout::kWarpThreads;
    // The shuffle tells the compiler that this is uniform, and so are the descriptors made from it.
    const int warp = Shuffle(ThreadIndex() / layout::kWarpThreads, 0);
    const Work<kBlock> work(params.sizes);
    if (warp == kProducerWarp && ElectOne()) SetUp(params, work, lane);
    SyncBlock();
    if constexpr (kClustered) ClusterArriveRelaxed();
    if constexpr (kMulticast) ClusterWait();

    if (warp >= kProducerWarp) {
      if constexpr (kMovesRegisters) ShrinkRegisters<kBlock.ProducerRegisters()>();
      if (warp == kProducerWarp && ElectOne()) Loop(work).Produce(params.maps);
    } else {
      if constexpr (kMovesRegisters) GrowRegisters<kBlock.ConsumerRegisters()>();
      Consume(params, work, warp, lane);
    }
  }

 private:
  static constexpr int kProducerWarp = kBlock.ConsumerWarps();
  static constexpr int kConsumers = kBlock.consumers;
  static constexpr bool kMovesRegisters = kBlock.MovesRegisters();
  static constexpr bool kClustered = kBlock.ClusterBlocks() > 1;
  static constexpr bool kMulticast = kBlock.MulticastBlocks() > 1;
  static constexpr bool kSplit = kBlock.split_k > 1;
  static constexpr bool kPingPong = kBlock.schedule == layout::Schedule::kPingPong;
  static constexpr bool kStaggered = kBlock.schedule == layout::Schedule::kStaggered;

  HONE_DEVICE static void SetUp(const Params& params, const Work<kBlock>& work, int lane) {
    PrefetchTensorMap(params.maps.right);
    PrefetchTensorMap(params.maps.left);
    Store::Prefetch(params.store);
    Loop(work).Initialize();
    if constexpr (kSplit) SplitK<kBlock>(work, lane).Initialize();
    FenceMbarrierInit();
  }

  // A consumer's turn at the tensor cores is a named barrier between it and the one before it.
  HONE_DEVICE static void AwaitTurn(int consumer) {
    SyncNamed(1 + consumer, 2 * layout::kWarpgroupThreads);
  }
  HONE_DEVICE static void GiveTurn(int consumer) {
    ArriveNamed(1 + consumer, 2 * layout::kWarpgroupThreads);
  }

  HONE_DEVICE static void Consume(const Params& params, const Work<kBlock>& work, int warp,
                                  int lane) {
    constexpr int kStagingOffset = kBlock.StagingOffset();
    constexpr int kStagingBytes = kBlock.WarpStagingBytes();
    const int consumer = warp / layout::kWarpgroupWarps;
    const int first_slab = kPingPong ? 0 : consumer * Loop::kSlabs;
    const int first_strip = first_slab * layout::kWarpgroupWarps + warp % layout::kWarpgroupWarps;
    const Loop loop(work);
    Store store(params.store, SharedBase() + kStagingOffset + warp * kStagingBytes, lane);

    typename Loop::Position at;
    U32 index = work.First();
    if (kPingPong && consumer == 1) {
      index += work.Stride();
      at.Advance(work.Steps());
    }
    if (kStaggered && consumer > 0) AwaitTurn(consumer);

    for (; index < work.End(); index += (kPingPong ? 2 : 1) * work.Stride()) {
      Corner corner{};
      const bool first = index == work.First();
      if (kPingPong && !first) AwaitTurn(consumer);
      typename Loop::Sums sums;
      loop.Multiply(at, first_slab, lane, sums, [&](int step) {
        // Its divisions take hundreds of cycles, which pass here while the tensor cores work.
        if (step == 0) corner = work.CornerOf(index);
        if (kPingPong && step == work.Steps() - 1 && index + work.Stride() < work.End()) {
          GiveTurn(1 - consumer);
        }
        if (kStaggered && first && step == Min(1, work.Steps() - 1) && consumer + 1 < kConsumers) {
          GiveTurn(consumer + 1);
        }
      });
      if constexpr (kPingPong) at.Advance(work.Steps());
      StoreTile(params.sizes, work, corner, first_strip, lane, sums, store);
    }
    store.Finish();
  }

  HONE_DEVICE static void StoreTile(const Sizes& sizes, const Work<kBlock>& work,
                                    const Corner& corner, int first_strip, int lane,
                                    typename Loop::Sums& sums, Store& store) {
    constexpr int kStrips = kBlock.Strips();
    const SplitK<kBlock> split(work, lane);
    if constexpr (kSplit) {
      // Only now must the other blocks have set up their barriers.
      if constexpr (!kMulticast) ClusterWait();
      HONE_UNROLL
      for (int slab = 0; slab < Loop::kSlabs; ++slab) {
        const int strip = first_strip + slab * layout::kWarpgroupWarps;
        if (strip < kStrips && !split.Owns(strip)) split.Send(strip, sums[slab]);
      }
    }
    const int rows = Min(sizes.rows - corner.row, +kBlock.tile_rows);
    HONE_UNROLL
    for (int slab = 0; slab < Loop::kSlabs; ++slab) {
      const int strip = first_strip + slab * layout::kWarpgroupWarps;
      if constexpr (kSplit) {
        if (strip >= kStrips || !split.Owns(strip)) continue;
        split.Receive(strip, sums[slab]);
      }
      const int row = strip * layout::kStripRows;
      if (row >= rows) continue;
      StoreStrip({corner.row + row, corner.column, corner.batch, rows - row,
                  sizes.columns - corner.column},
                 sums[slab], store);
    }
  }

  HONE_DEVICE static void StoreStrip(const Strip& strip,
                                     const Accumulator<kBlock.tile_columns>& sum, Store& store) {
    HONE_UNROLL
    for (int column = 0; column < kBlock.tile_columns; column += Store::kColumns) {
      float values[Store::kColumns / 2];
      HONE_UNROLL
      for (int i = 0; i < Store::kColumns / 2; ++i) values[i] = sum.Get(column / 2 + i);
      store.Store(strip, column, values);
    }
  }
};

}  // namespace hone::device::sm90
