// Scales on their way through a stage to the tensor cores' partial sums.
#pragma once

#include "kernels/device/ptx/copy_async.cuh"
#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/scales.cuh"
#include "kernels/layout/accumulator.h"

namespace hone::device {

// `source_of(line)` gives the operand's line for one of the tile's, or -1 if there is none. What
// lies outside arrives as zero.
template <layout::ScaleTile tile, int threads, typename T, typename SourceOf>
HONE_DEVICE void CopyScaleTile(SharedAddress to, const GlobalTensor<const T>& tensor, int batch,
                               int first_k, int all_k, U32 thread, SourceOf source_of) {
  constexpr int kRowWords = Max(tile.RowWords(), 1);
  constexpr int kWords = tile.Rows() * tile.RowWords();
  constexpr int kRowDepth = tile.depth / tile.Rows();
  _Pragma("unroll 4") for (int first = 0; first < kWords; first += threads) {
    const U32 word = first + thread;
    if (kWords % threads != 0 && word >= kWords) break;
    const int line = source_of(static_cast<int>(word % kRowWords) * tile.word_lines);
    const int k = first_k + static_cast<int>(word / kRowWords) * kRowDepth;
    const bool inside = line >= 0 && k < all_k;
    CopyAsync<layout::kScaleWordBytes>(
        to + word * layout::kScaleWordBytes,
        ScaleAt<tile.grid>(tensor, batch, inside ? line : 0, inside ? k : 0),
        inside ? layout::kScaleWordBytes : 0);
  }
}

// One stage's scales and zero points. `swapped` puts B on the left.
template <layout::ScaleStage stage, bool swapped, int threads, typename RowOfA, typename ColumnOfB>
HONE_DEVICE void CopyScales(SharedAddress to, const ScaleTensors& tensors, int batch, int first_k,
                            int all_k, int thread, RowOfA row_of_a, ColumnOfB column_of_b) {
  constexpr int kRightOffset = stage.RightOffset();
  constexpr int kZeroOffset = stage.ZeroOffset();
  CopyScaleTile<swapped ? stage.right : stage.left, threads>(
      to + (swapped ? kRightOffset : 0), tensors.a, batch, first_k, all_k, thread, row_of_a);
  CopyScaleTile<swapped ? stage.left : stage.right, threads>(
      to + (swapped ? 0 : kRightOffset), tensors.b, batch, first_k, all_k, thread, column_of_b);
  CopyScaleTile<stage.zero, threads>(to + kZeroOffset, tensors.zero, batch, first_k, all_k, thread,
                                     column_of_b);
}

// What a lane multiplies the partial sums of a strip by, for one block of K.
template <layout::ScaleStage stage, int columns>
class StripScales {
 public:
  HONE_DEVICE StripScales(SharedAddress scales, int first_row, int first_column, int k, int lane) {
    constexpr layout::ScaleStage kStage = stage;
    if constexpr (kStage.left.grid.Exists()) {
      HONE_UNROLL
      for (int i = 0; i < 2; ++i) {
        // Rows that share a scale share its products too.
        const int row = first_row + (kStage.left.word_lines % layout::kStripRows == 0
                                         ? 0
                                         : layout::AccumulatorRow(lane, 2 * i));
        rows_[i] = LoadShared<float>(scales + kStage.left.Offset(row, k));
      }
    }
    if constexpr (kStage.right.grid.Exists()) {
      const SharedAddress right = scales + kStage.RightOffset();
      HONE_UNROLL
      for (int i = 0; i < columns / 4; ++i) {
        const int column = layout::AccumulatorColumn(
            kStage.right.word_lines % layout::kGroupColumns == 0 ? 0 : lane, i / 2 * 4 + i % 2);
        columns_[i] = LoadShared<float>(right + kStage.right.Offset(first_column + column, k));
      }
    }
  }

  // For register `index` of the strip.
  HONE_DEVICE float Of(int index) const {
    const float row = rows_[index / 2 % 2];
    if constexpr (stage.right.grid.Exists()) return row * columns_[index / 4 * 2 + index % 2];
    return row;
  }

 private:
  float rows_[2] = {1, 1};
  float columns_[columns / 4];
};

}  // namespace hone::device
