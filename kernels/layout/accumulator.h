// Which element of a product each accumulator register holds. A warp has a strip of 16 rows, and
// four registers for each group of 8 columns:
//
//                 columns 2(l mod 4)   2(l mod 4) + 1
//   row l/4               register 0   register 1
//   row l/4 + 8           register 2   register 3        for lane l
#pragma once

namespace hone::layout {

inline constexpr int kWarpThreads = 32;
inline constexpr int kWarpgroupWarps = 4;
inline constexpr int kWarpgroupThreads = kWarpgroupWarps * kWarpThreads;
inline constexpr int kStripRows = 16;
inline constexpr int kSlabRows = kWarpgroupWarps * kStripRows;
inline constexpr int kGroupColumns = 8;
inline constexpr int kGroupRegisters = 4;

constexpr int AccumulatorRow(int lane, int index) { return lane / 4 + 8 * (index / 2 % 2); }

constexpr int AccumulatorColumn(int lane, int index) {
  return kGroupColumns * (index / kGroupRegisters) + 2 * (lane % 4) + index % 2;
}

}  // namespace hone::layout
