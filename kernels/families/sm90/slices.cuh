// Adds up the sums of consumers that each multiply a slice of every stage's K. The later ones leave
// theirs in shared memory, and the first adds them in a fixed order, so the bits never vary.
#pragma once

#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/ptx/wgmma.cuh"
#include "kernels/families/sm90/block.h"
#include "kernels/families/tma/work.cuh"

namespace hone::device::sm90 {

template <layout::Sm90Block block>
class Slices {
 public:
  static constexpr int kSlabs = block.Slabs();
  using Sum = Accumulator<block.tile_columns>;

  HONE_DEVICE Slices(const Work<block>& work, U32 item) : work_(work), item_(item) {}

  // For a later consumer.
  HONE_DEVICE void Leave(int slice, const Sum (&sums)[kSlabs]) const {
    if (item_ != work_.First()) SyncNamed(kTaken, kThreads);
    HONE_UNROLL
    for (int slab = 0; slab < kSlabs; ++slab) {
      const Sum& sum = sums[slab];
      HONE_UNROLL
      for (int i = 0; i < Sum::kCount; i += 4) {
        StoreShared(Slot(slice, slab, i),
                    Four{{sum.Get(i), sum.Get(i + 1), sum.Get(i + 2), sum.Get(i + 3)}});
      }
    }
    ArriveNamed(kLeft, kThreads);
  }

  // For the first consumer.
  HONE_DEVICE void AddTo(Sum (&sums)[kSlabs]) const {
    SyncNamed(kLeft, kThreads);
    HONE_UNROLL
    for (int slab = 0; slab < kSlabs; ++slab) {
      HONE_UNROLL
      for (int i = 0; i < Sum::kCount; i += 4) {
        HONE_UNROLL
        for (int slice = 1; slice < block.consumers; ++slice) {
          const auto part = LoadShared<Four>(Slot(slice, slab, i));
          HONE_UNROLL
          for (int j = 0; j < 4; ++j) sums[slab].Set(i + j, sums[slab].Get(i + j) + part.values[j]);
        }
      }
    }
    if (item_ + work_.Stride() < work_.End()) ArriveNamed(kTaken, kThreads);
  }

 private:
  using Four = Vector<float, 4>;
  static constexpr int kThreads = block.consumers * layout::kWarpgroupThreads;
  static constexpr int kOffset = block.SlicesOffset();
  // Named barriers, which other schedules use for their turns.
  static constexpr int kLeft = 1;
  static constexpr int kTaken = 2;

  // Of this thread's registers from `i`.
  HONE_DEVICE static SharedAddress Slot(int slice, int slab, int i) {
    const U32 thread = static_cast<U32>(ThreadIndex()) % layout::kWarpgroupThreads;
    const int first = ((slice - 1) * kSlabs + slab) * Sum::kCount + i;
    return SharedBase() + kOffset + (first * layout::kWarpgroupThreads + 4 * thread) * 4;
  }

  const Work<block>& work_;
  U32 item_;
};

}  // namespace hone::device::sm90
