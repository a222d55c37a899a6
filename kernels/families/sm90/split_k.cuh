// Sums the parts of K that the blocks of a cluster hold. Each strip has one owner, into whose
// shared memory the others push their registers; it adds them in a fixed order, so the bits never
// vary. The strips of a span, which the epilogue joins, have the same owner.
#pragma once

#include "kernels/device/ptx/mbarrier.cuh"
#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/ptx/wgmma.cuh"
#include "kernels/families/sm90/block.h"
#include "kernels/families/tma/work.cuh"

namespace hone::device::sm90 {

// It serves one tile, so a block that splits K is not persistent.
template <layout::Sm90Block block, typename Value>
class SplitK {
 public:
  using Sum = Accumulator<block.tile_columns, Value>;

  HONE_DEVICE SplitK(const Work<block>& work, int lane) : work_(work), lane_(lane) {}

  // For one thread.
  HONE_DEVICE void Initialize() const {
    const int owned_strips = (kStrips / kInSpan - work_.Part() + kParts - 1) / kParts * kInSpan;
    MbarrierInit(Barrier(), 1);
    MbarrierArriveExpectBytes(Barrier(), owned_strips * (kParts - 1) * kStripBytes);
  }

  // Whether this block takes the strip through the epilogue.
  HONE_DEVICE bool Stores(int strip) const {
    return kParts == 1 || (strip < kStrips && Owns(strip));
  }

  // For a warp, which then has the whole sums of the strips that it stores.
  template <int slabs>
  HONE_DEVICE void Reduce(int first_strip, Sum (&sums)[slabs]) const {
    // Only now must the other blocks have set up their barriers.
    if constexpr (block.Peers() == 1) ClusterWait();
    HONE_UNROLL
    for (int slab = 0; slab < slabs; ++slab) {
      const int strip = first_strip + slab * layout::kWarpgroupWarps;
      if (strip < kStrips && !Owns(strip)) Send(strip, sums[slab]);
    }
    HONE_UNROLL
    for (int slab = 0; slab < slabs; ++slab) {
      const int strip = first_strip + slab * layout::kWarpgroupWarps;
      if (Stores(strip)) Receive(strip, sums[slab]);
    }
  }

 private:
  static constexpr int kParts = block.split_k;
  static constexpr int kStrips = block.Strips();
  static constexpr int kInSpan = block.StripsInSpan();
  static constexpr int kStripBytes = block.StripSumBytes();
  static constexpr int kRegisterBytes = layout::kWarpThreads * 4;
  static constexpr int kSlotsOffset = block.PartialsOffset();
  static constexpr int kBarrierOffset = block.PartialsBarrierOffset();

  HONE_DEVICE static int OwnerOf(int strip) { return strip / kInSpan % kParts; }
  HONE_DEVICE bool Owns(int strip) const { return OwnerOf(strip) == work_.Part(); }

  HONE_DEVICE void Send(int strip, const Sum& sum) const {
    const int owner = OwnerOf(strip);
    const int rank = work_.RankOfPart(owner);
    const int sender = work_.Part() - (work_.Part() > owner ? 1 : 0);
    const SharedAddress slot = MapToBlock(Slot(strip, sender), rank);
    const SharedAddress barrier = MapToBlock(Barrier(), rank);
    HONE_UNROLL
    for (int i = 0; i < Sum::kCount; i += 4) {
      StoreAsyncRemote(slot + i * kRegisterBytes,
                       BitCast<Vector<float, 4>>(Vector<Value, 4>{
                           {sum.Get(i), sum.Get(i + 1), sum.Get(i + 2), sum.Get(i + 3)}}),
                       barrier);
    }
  }

  HONE_DEVICE void Receive(int strip, Sum& sum) const {
    MbarrierWait(Barrier(), 0);
    HONE_UNROLL
    for (int sender = 0; sender < kParts - 1; ++sender) {
      HONE_UNROLL
      for (int i = 0; i < Sum::kCount; i += 4) {
        const auto part = LoadShared<Vector<Value, 4>>(Slot(strip, sender) + i * kRegisterBytes);
        HONE_UNROLL
        for (int j = 0; j < 4; ++j) sum.Set(i + j, sum.Get(i + j) + part.values[j]);
      }
    }
  }

  HONE_DEVICE static SharedAddress Barrier() { return SharedBase() + kBarrierOffset; }

  HONE_DEVICE SharedAddress Slot(int strip, int sender) const {
    const int owned = strip / kInSpan / kParts * kInSpan + strip % kInSpan;
    const int slot = owned * (kParts - 1) + sender;
    return SharedBase() + kSlotsOffset + slot * kStripBytes + lane_ * 16;
  }

  const Work<block>& work_;
  int lane_;
};

}  // namespace hone::device::sm90
