// Scales on their way through a stage to the tensor cores' partial sums.
#pragma once

#include "kernels/device/ptx/copy_async.cuh"
#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/ptx/registers.cuh"
#include "kernels/device/scales.cuh"
#include "kernels/layout/accumulator.h"

namespace hone::device {

// One thread's share of a tile's scales or zero points. It finds its lines once, since a copier
// that did so for each stage would fall behind the tensor cores. K past the end arrives as zeros.
//
// Each copy takes shared memory's time from the tensor cores. So `in_runs`, a thread has runs of
// four words, and copies those that are whole and aligned at once.
template <layout::ScaleTile tile, int threads, bool gathers, bool in_runs>
class ScaleTileCopier {
  using T = Stored<tile.grid.type>;

 public:
  // `source_of(line)` gives the operand's line for one of the tile's, or less than 0 if there is
  // none. Those repeat the first, and their products are dropped. If it `gathers` they are zeros,
  // since the products of a gathered row of zeros are kept.
  template <typename SourceOf>
  HONE_DEVICE ScaleTileCopier(const GlobalTensor<const void>& tensor, int batch, U32 thread,
                              SourceOf source_of)
      : data_(static_cast<const T*>(tensor.data) + batch * tensor.batch_stride),
        leading_(static_cast<U32>(tensor.leading)),
        thread_(thread) {
    HONE_UNROLL
    for (int round = 0; round < kRounds; ++round) {
      int(&lines)[kRun] = lines_[round];
      HONE_UNROLL
      for (int i = 0; i < kRun; ++i) {
        const int word = Run(round) * kRun + i;
        const int line = Run(round) < kRuns ? source_of(word * tile.word_lines) : 0;
        lines[i] = gathers ? line : Max(line, 0);
      }
      const U64 start = reinterpret_cast<U64>(data_ + OffsetOf(lines[0], 0));
      is_whole_[round] = lines[kRun - 1] == lines[0] + (kRun - 1) * tile.word_lines &&
                         (start | leading_ * sizeof(T)) % kRunBytes == 0;
    }
  }

  HONE_DEVICE void Copy(SharedAddress to, int first_k, int all_k) const {
    HONE_UNROLL
    for (int first = 0; first < kRows; first += kDown) {
      const int row = first + (kAcross == threads ? 0 : thread_ / kAcross);
      if (row >= Min(first + kDown, +kRows)) return;
      const int k = first_k + row * (tile.depth / kRows);
      const T* const from = Opaque(data_ + OffsetOf(0, k < all_k ? k : 0));
      HONE_UNROLL
      for (int round = 0; round < kRounds; ++round) {
        if (kRuns % kAcross != 0 && Run(round) >= kRuns) break;
        const SharedAddress run = to + (row * kRuns + Run(round)) * kRunBytes;
        if (kRun > 1 && is_whole_[round]) {
          CopyBytes<kRunBytes>(run, from, lines_[round][0], k < all_k);
        } else {
          HONE_UNROLL
          for (int i = 0; i < kRun; ++i)
            CopyBytes<kWordBytes>(run + i * kWordBytes, from, lines_[round][i], k < all_k);
        }
      }
    }
  }

 private:
  static constexpr int kRows = tile.Rows();
  static constexpr int kWordBytes = layout::kScaleWordBytes;
  static constexpr int kRun = in_runs && !gathers && tile.HasRunsFor(threads) ? 4 : 1;  // In words.
  static constexpr int kRunBytes = kRun * kWordBytes;
  static constexpr int kRuns = tile.RowWords() / kRun;
  // The threads along a row, and the rows that they copy at once.
  static constexpr int kAcross = Min(Max(kRuns, 1), threads);
  static constexpr int kDown = threads / kAcross;
  static constexpr int kRounds = DivideUp(kRuns, kAcross);

  HONE_DEVICE int Run(int round) const { return round * kAcross + thread_ % kAcross; }

  HONE_DEVICE I64 OffsetOf(int line, int k) const {
    constexpr layout::ScaleGrid kGrid = tile.grid;
    return kGrid.Offset(line, k, leading_);
  }

  template <int bytes>
  HONE_DEVICE void CopyBytes(SharedAddress to, const T* row, int own_line, bool has_k) const {
    const int line = Opaque(own_line);
    const bool is_zero = gathers && line < 0;
    CopyAsync<bytes>(to, row + OffsetOf(is_zero ? 0 : line, 0), has_k && !is_zero ? bytes : 0);
  }

  const T* data_;
  U32 leading_;
  U32 thread_;
  int lines_[Max(kRounds, 1)][kRun] = {};
  bool is_whole_[Max(kRounds, 1)] = {};
};

// All of a stage's. `swapped` puts B on the left.
template <layout::ScaleStage stage, bool swapped, int threads, bool gathers, bool in_runs = false>
class ScaleCopier {
 public:
  template <typename RowOfA, typename ColumnOfB>
  HONE_DEVICE ScaleCopier(const ScaleTensors& tensors, int batch, int thread, RowOfA row_of_a,
                          ColumnOfB column_of_b)
      : a_(tensors.a, batch, thread, row_of_a),
        b_(tensors.b, batch, thread, column_of_b),
        zero_(tensors.zero, batch, thread, column_of_b) {}

  HONE_DEVICE void Copy(SharedAddress to, int first_k, int all_k) const {
    constexpr int kRightOffset = stage.RightOffset();
    constexpr int kZeroOffset = stage.ZeroOffset();
    if constexpr (stage.Bytes() > 0) {
      a_.Copy(to + (swapped ? kRightOffset : 0), first_k, all_k);
      b_.Copy(to + (swapped ? 0 : kRightOffset), first_k, all_k);
      zero_.Copy(to + kZeroOffset, first_k, all_k);
    }
  }

 private:
  ScaleTileCopier<swapped ? stage.right : stage.left, threads, gathers, in_runs> a_;
  ScaleTileCopier<swapped ? stage.left : stage.right, threads, false, in_runs> b_;
  ScaleTileCopier<stage.zero, threads, false, in_runs> zero_;
};

// Where a strip's 16 rows lie among a stage's lines. A lane has row lane / 4, and the eighth after.
template <int stride = 1>
struct StripLines {
  int first;
  int lane;

  HONE_DEVICE U32 OfLane(int i) const { return first + stride * (lane / 4 + 8 * i); }
};

// The element of a stage's grid that holds a line's number.
template <layout::ScaleTile tile>
HONE_DEVICE auto LoadStaged(SharedAddress scales, U32 line, int k) {
  constexpr layout::ScaleTile kTile = tile;
  return LoadShared<Stored<tile.grid.type>>(scales + kTile.Offset(line, k));
}

// What a lane multiplies the partial sums of a strip by, for one block of K.
template <layout::ScaleStage stage, int columns>
class StripScales {
 public:
  template <int stride>
  HONE_DEVICE StripScales(SharedAddress scales, StripLines<stride> rows, int first_column, int k) {
    constexpr layout::ScaleStage kStage = stage;
    const int lane = rows.lane;
    if constexpr (kStage.left.grid.Exists()) {
      HONE_UNROLL
      for (int i = 0; i < 2; ++i) {
        // Rows that share a scale share its products too.
        const bool is_shared = kStage.left.word_lines % (stride * layout::kStripRows) == 0;
        rows_[i] =
            Widen(LoadStaged<stage.left>(scales, is_shared ? rows.first : rows.OfLane(i), k));
      }
    }
    if constexpr (kStage.right.grid.Exists()) {
      const SharedAddress right = scales + kStage.RightOffset();
      HONE_UNROLL
      for (int i = 0; i < kColumnScales; ++i) {
        const int column =
            kIsShared ? i * kSharing : layout::AccumulatorColumn(lane, i / 2 * 4 + i % 2);
        columns_[i] = LoadShared<float>(right + kStage.right.Offset(first_column + column, k));
      }
    }
  }

  // For register `index` of the strip.
  HONE_DEVICE float Of(int index) const {
    const float row = rows_[index / 2 % 2];
    if constexpr (!stage.right.grid.Exists()) return row;
    return row * columns_[kIsShared ? index / 4 * layout::kGroupColumns / kSharing
                                    : index / 4 * 2 + index % 2];
  }

 private:
  static constexpr int kSharing = stage.right.word_lines;  // Columns that have one scale.
  static constexpr bool kIsShared = kSharing % layout::kGroupColumns == 0;
  static constexpr int kColumnScales = kIsShared ? DivideUp(columns, kSharing) : columns / 4;

  float rows_[2] = {1, 1};
  float columns_[kColumnScales];
};

}  // namespace hone::device
