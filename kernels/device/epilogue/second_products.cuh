// The product at a column's partner. With swapped operands, that or the column's other half is in
// another row of the accumulators: the one whose number differs in the bit `second_rows`.
#pragma once

#include "kernels/device/epilogue/strip.cuh"
#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/ptx/sync.cuh"

namespace hone::device {

// For all lanes, without swapped operands. A lane has two neighbours in each group of 8 columns.
template <int distance, typename Sum>
HONE_DEVICE float PartnerInRow(const Sum& sum, int index) {
  if constexpr (distance == 1) {
    return sum.Get(index ^ 1);
  } else if constexpr (distance < layout::kGroupColumns) {
    return ShuffleXor(sum.Get(index), distance / 2);
  } else {
    return sum.Get(index ^ distance / 2);
  }
}

// That row is another lane's if it is under 8 away, and another warp's if it is in another strip of
// the same slab. Otherwise it is in the thread's own registers.
template <layout::StripLayout strip_layout>
class SecondProducts {
 public:
  // `memory` is the warpgroup's.
  HONE_DEVICE SecondProducts(SharedAddress memory, int warp, int lane)
      : memory_(memory + lane * sizeof(Group)), warp_(warp) {}

  // For the whole warpgroup, which has the named `barrier` to itself.
  template <typename Sums>
  HONE_DEVICE void Share(const Sums& sums, int barrier) const {
    if constexpr (kExchanges) {
      // The other warps may still be reading the last tile's.
      SyncNamed(barrier, layout::kWarpgroupThreads);
      HONE_UNROLL
      for (int strip = 0; strip < strip_layout.strips; ++strip) {
        const auto& sum = sums[strip];
        HONE_UNROLL
        for (int i = 0; i < strip_layout.columns / 2; i += layout::kGroupRegisters) {
          StoreShared(Slot(warp_, strip, i),
                      Group{{sum.Get(i), sum.Get(i + 1), sum.Get(i + 2), sum.Get(i + 3)}});
        }
      }
      SyncNamed(barrier, layout::kWarpgroupThreads);
    }
  }

  // Those of a strip's registers from `first`.
  template <typename Sums, typename Element, int count>
  HONE_DEVICE void Read(const Sums& sums, int strip, int first, Element (&elements)[count]) const {
    HONE_UNROLL
    for (int i = 0; i < count; i += layout::kGroupRegisters) {
      Group group;
      if constexpr (kExchanges) {
        group = LoadShared<Group>(Slot(warp_ ^ kRows / layout::kStripRows, strip, first + i));
      } else if constexpr (kRows < layout::kStripRows / 2) {
        HONE_UNROLL
        for (int v = 0; v < layout::kGroupRegisters; ++v)
          group.values[v] = ShuffleXor(sums[strip].Get(first + i + v), 4 * kRows);
      } else {
        HONE_UNROLL
        for (int v = 0; v < layout::kGroupRegisters; ++v) {
          group.values[v] = kRows < layout::kStripRows
                                ? sums[strip].Get(first + i + (v ^ 2))
                                : sums[strip ^ kRows / layout::kSlabRows].Get(first + i + v);
        }
      }
      HONE_UNROLL
      for (int v = 0; v < layout::kGroupRegisters; ++v) elements[i + v].acc[1] = group.values[v];
    }
  }

 private:
  using Group = Vector<float, layout::kGroupRegisters>;
  static constexpr int kRows = strip_layout.second_rows;
  static constexpr bool kExchanges = strip_layout.ExchangeBytes() > 0;

  HONE_DEVICE SharedAddress Slot(int warp, int strip, int first_register) const {
    const int registers = (warp * strip_layout.strips + strip) * strip_layout.columns / 2;
    return memory_ + (registers + first_register) * layout::kWarpThreads * sizeof(float);
  }

  SharedAddress memory_;
  int warp_;  // In its warpgroup.
};

}  // namespace hone::device
