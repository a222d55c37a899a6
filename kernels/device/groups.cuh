// The rows of a grouped product, for GPU and CPU kernels.
//
// Tiles of rows have slots, which one group's start gives with no sum over the others: group g
// begins at slot start / tile_rows + g. So there are under M / tile_rows + groups + 1, and some
// stay empty.
#pragma once

#include "kernels/device/ptx/constant.cuh"
#include "support/arithmetic.h"

namespace hone::device {

// A tile's rows end before `end` at the latest.
struct RowTile {
  int batch;
  int slot;
  int first;
  int end;

  HONE_INLINE bool IsEmpty() const { return first >= end; }
};

// As AddGroups() passes it. Offsets that fall or pass M lead to no access out of bounds.
struct Groups {
  const int* ends;
  const int* a_rows;
  const int* d_rows;
  int count;
  int rows;

  // Not a constant load, which the compiler could move above the wait for the previous grid.
  HONE_INLINE int End(int group) const { return Min(Max(ends[group], 0), rows); }
  HONE_INLINE int Start(int group) const { return group == 0 ? 0 : End(group - 1); }

  HONE_INLINE static int FirstSlot(int group, U32 start, U32 tile_rows) {
    return static_cast<int>(start / tile_rows) + group;
  }

  HONE_INLINE RowTile At(int slot, int tile_rows) const {
    int group = 0;
    for (int past = count; past - group > 1;) {
      const int middle = (group + past) / 2;
      if (FirstSlot(middle, Start(middle), tile_rows) <= slot) {
        group = middle;
      } else {
        past = middle;
      }
    }
    const int start = Start(group);
    const I64 first = start + I64{slot - FirstSlot(group, start, tile_rows)} * tile_rows;
    return {group, slot, static_cast<int>(Min<I64>(first, rows)), End(group)};
  }
};

}  // namespace hone::device
