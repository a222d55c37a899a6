// The sums of the tiles that sm90 splits along K to fill its last wave. They pass through scratch
// memory to later kernels, which add them in a fixed order. No block ever waits for another, so it
// does not matter how many run at once.
#pragma once

#include "kernels/device/ptx/grid.cuh"
#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/ptx/wgmma.cuh"
#include "kernels/families/sm90/block.h"
#include "kernels/families/tma/work.cuh"

namespace hone::device::sm90 {

// A slot holds one block's strips as they lie in its registers. Slots run through the ranks of a
// cluster, then the tail's tiles, then the parts of K.
template <layout::Sm90Block block, typename Value>
class TailSums {
 public:
  using FourSums = Vector<Value, 4>;
  using Sum = Accumulator<block.tile_columns, Value>;

  HONE_DEVICE TailSums(const Work<block>& work, U32 index, int lane)
      : part_stride_(I64{work.tail().tiles} * kClusterBlocks * kSlotVectors),
        first_(static_cast<FourSums*>(work.tail().sums) + lane +
               (I64{index - work.tail().first} * kClusterBlocks + work.Rank()) * kSlotVectors) {}

  template <int slabs>
  HONE_DEVICE void Store(int first_strip, const Sum (&sums)[slabs]) const {
    HONE_UNROLL
    for (int slab = 0; slab < slabs; ++slab) {
      const int strip = first_strip + slab * layout::kWarpgroupWarps;
      if (strip >= kStrips) continue;
      const Sum& sum = sums[slab];
      HONE_UNROLL
      for (int i = 0; i < Sum::kCount; i += 4) {
        StoreGlobal(At(strip, i), {{sum.Get(i), sum.Get(i + 1), sum.Get(i + 2), sum.Get(i + 3)}});
      }
    }
  }

  // For an index of the first part.
  HONE_DEVICE void Load(int strip, int parts, Sum& sum) const {
    HONE_UNROLL
    for (int i = 0; i < Sum::kCount; ++i) sum.Set(i, 0);
    HONE_NO_UNROLL
    for (int part = 0; part < parts && strip < kStrips; ++part) {
      HONE_UNROLL
      for (int i = 0; i < Sum::kCount; i += 4) {
        const FourSums loaded = LoadGlobal(At(strip, i) + part * part_stride_);
        HONE_UNROLL
        for (int j = 0; j < 4; ++j) sum.Set(i + j, sum.Get(i + j) + loaded.values[j]);
      }
    }
  }

 private:
  static constexpr int kClusterBlocks = block.ClusterBlocks();
  static constexpr int kStrips = block.Strips();
  static constexpr int kStripVectors = block.StripSumBytes() / sizeof(FourSums);
  static constexpr int kSlotVectors = kStrips * kStripVectors;

  HONE_DEVICE FourSums* At(int strip, int first_register) const {
    return first_ + (strip * kStripVectors + first_register / 4 * layout::kWarpThreads);
  }

  I64 part_stride_;
  FourSums* first_;
};

// Adds all parts into the first, with the whole device. One SM would take long to read many.
template <int threads, typename Value>
struct FoldTail {
  using FourSums = Vector<Value, 4>;
  static constexpr int kThreads = threads;
  static constexpr int kBlocksPerSm = 1;

  struct Params {
    FourSums* sums;
    int part_vectors;
    int parts;
  };

  HONE_DEVICE static void Run(const Params& params) {
    constexpr int kLoadsInFlight = 16;
    const int index = BlockIndex() * kThreads + ThreadIndex();
    AllowNextGrid();
    WaitForPreviousGrid();
    if (index >= params.part_vectors) return;
    FourSums all = {};
    for (int first = 0; first < params.parts; first += kLoadsInFlight) {
      FourSums loaded[kLoadsInFlight];
      HONE_UNROLL
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const I64 offset = I64{first + i} * params.part_vectors + index;
        loaded[i] = first + i < params.parts ? LoadGlobal(params.sums + offset) : FourSums{};
      }
      HONE_UNROLL
      for (int i = 0; i < 4 * kLoadsInFlight; ++i) all.values[i % 4] += loaded[i / 4].values[i % 4];
    }
    StoreGlobal(params.sums + index, all);
  }
};

}  // namespace hone::device::sm90
