// Loads the operands of mma from shared memory.
#pragma once

#include "kernels/device/element.cuh"
#include "kernels/device/ptx/matrix.cuh"
#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/ptx/registers.cuh"
#include "kernels/layout/operand_tile.h"

namespace hone::device::sm80 {

template <typename T>
using Word = Either<kSame<T, double>, double, U32>;

// Loads 16 lines for one instruction's K: a left operand, or two right ones in turn.
template <typename T, layout::OperandTile tile, bool is_left>
class FragmentLoader {
 public:
  // For the lines and the K of a warp, which start at a multiple of their own size.
  HONE_DEVICE FragmentLoader(int first_line, int first_k, int lane) {
    constexpr layout::OperandTile kTile = tile;
    if constexpr (!kByMatrices) {
      line_ = first_line + lane / 4;
      k_ = first_k + (kDouble ? FirstDouble(lane) : lane % 4 * kWordValues);
      return;
    }
    const int line = first_line + 8 * LinesOf(lane / 8);
    const int k = first_k + kHalfDepth * HalfOf(lane / 8);
    start_ =
        tile.mn_major ? kTile.Swizzled(line, k + lane % 8) : kTile.Swizzled(line + lane % 8, k);
  }

  // `line` and `k` count from the warp's first.
  HONE_DEVICE void Load(SharedAddress stage, int line, int k, Word<T> (&words)[4]) const {
    constexpr layout::OperandTile kTile = tile;
    if constexpr (kByMatrices) {
      LoadMatrices<tile.mn_major>(stage + kTile.Moved(start_, line, k), words[0], words[1],
                                  words[2], words[3]);
    } else if constexpr (kDouble) {
      // Else each flip would hold a register throughout.
      const U32 own = Opaque(kTile.Swizzled(line_, k_));
      HONE_UNROLL
      for (int i = 0; i < 4; ++i) {
        const U32 start = own ^ kTile.Swizzled(0, k % 16 / 2 + 2 * HalfOf(i));
        words[i] = LoadShared<T>(stage + kTile.Moved(start, line + 8 * LinesOf(i), k / 16 * 16));
      }
    } else {
      HONE_UNROLL
      for (int i = 0; i < 4; ++i) {
        const int first_k = k_ + k + kHalfDepth * HalfOf(i);
        Vector<T, kWordValues> values;
        HONE_UNROLL
        for (int v = 0; v < kWordValues; ++v)
          values.values[v] =
              LoadShared<T>(stage + kTile.Swizzled(line_ + line + 8 * LinesOf(i), first_k + v));
        words[i] = BitCast<Word<T>>(values);
      }
    }
    if constexpr (kSame<T, TF32>) {
      HONE_UNROLL
      for (U32& word : words) word = RoundToTf32(word);
    }
  }

 private:
  static constexpr bool kDouble = kSame<T, double>;
  // ldmatrix transposes only 16-bit elements.
  static constexpr bool kByMatrices = !kDouble && (!tile.mn_major || sizeof(T) == 2);
  static constexpr int kWordValues = sizeof(Word<T>) / sizeof(T);
  static constexpr int kHalfDepth = 4 * kWordValues;

  // Of word i: which 8 lines, and which half of the instruction's K.
  HONE_DEVICE static int LinesOf(int i) { return is_left ? i % 2 : i / 2; }
  HONE_DEVICE static int HalfOf(int i) { return is_left ? i / 2 : i % 2; }

  // Any order of K will do, if both operands have it. Of each 16 doubles, a row's lanes start at 0,
  // 3, 12 and 15 and flip the two middle bits, which meets no bank conflict in either layout. Wider
  // loads would put words in registers that mma cannot take them from.
  HONE_DEVICE static int FirstDouble(int lane) { return lane % 2 * 3 + lane / 2 % 2 * 12; }

  U32 start_ = 0;
  int line_ = 0;
  int k_ = 0;
};

}  // namespace hone::device::sm80
