// The part of a stage that TMA cannot bring: scales, whose rows have any alignment, and gathered
// rows of A.
#pragma once

#include "kernels/device/epilogue/tensors.cuh"
#include "kernels/device/staged_scales.cuh"
#include "kernels/families/sm90/work.cuh"

namespace hone::device::sm90 {

struct CopierParams {
  ScaleTensors scales;
  GlobalTensor<const U8> a;  // Its strides are in bytes.
  I64 k;
};

// One thread's share of one tile.
template <typename E, layout::Sm90Block block>
class Copier {
 public:
  HONE_DEVICE Copier(const CopierParams& params, const EpilogueParams<E>& sizes,
                     const Corner& corner, int thread)
      : params_(params),
        sizes_(sizes),
        corner_(corner),
        thread_(thread),
        scales_(
            params.scales, corner.batch, thread, [this](int line) { return RowOfA(line); },
            [this](int line) { return ColumnOfB(line); }) {}

  HONE_DEVICE void Fill(SharedAddress stage, SharedAddress scales, int k) const {
    scales_.Copy(scales, k, static_cast<int>(params_.k));
    if constexpr (block.gathers) Gather(stage, k);
  }

 private:
  using Tiles = Work<block>;
  static constexpr int kThreads = block.CopierWarps() * layout::kWarpThreads;

  // These two give -1 past the end.
  HONE_DEVICE int RowOfA(int line) const {
    const int m = line + (block.swapped ? Tiles::FirstColumn(corner_, block.tile_columns)
                                        : Tiles::FirstRow(corner_));
    if (m >= (E::kGrouped ? corner_.end_m : block.swapped ? sizes_.columns : sizes_.rows))
      return -1;
    if constexpr (block.gathers) return LoadConstant(sizes_.groups.a_rows + m);
    return m;
  }

  HONE_DEVICE int ColumnOfB(int line) const {
    constexpr U32 kPiece = block.tile_columns / block.RightPieces();
    constexpr int kParts = E::kPairing == Pairing::kNone ? 1 : 2;
    const int n = block.swapped ? Tiles::FirstRow(corner_) + line
                                : Tiles::FirstColumn(corner_, kPiece) + line % kPiece +
                                      line / kPiece * sizes_.columns;
    return n < (block.swapped ? sizes_.rows : kParts * sizes_.columns) ? n : -1;
  }

  // Rows past the group's end keep what they held, since their products are dropped.
  HONE_DEVICE void Gather(SharedAddress stage, int k) const {
    constexpr layout::OperandTile kTile = block.swapped ? block.Right() : block.Left();
    constexpr int kOffset = block.swapped ? block.Left().Bytes() : 0;
    constexpr int kChunks = kTile.depth * kTile.element_bytes / layout::kChunkBytes;
    const int own_k = thread_ % kChunks * (layout::kChunkBytes / kTile.element_bytes);
    const I64 left_of_k =
        Min<I64>((params_.k - k - own_k) * kTile.element_bytes, layout::kChunkBytes);
    const U8* const from =
        params_.a.data + (left_of_k > 0 ? (I64{k} + own_k) * kTile.element_bytes : 0);
    const int lines = Min(corner_.end_m - corner_.first_m, +kTile.extent);
    _Pragma("unroll 4") for (int line = thread_ / kChunks; line < lines;
                             line += kThreads / kChunks) {
      const int row = LoadConstant(sizes_.groups.a_rows + corner_.first_m + line);
      CopyAsync<layout::kChunkBytes>(stage + kOffset + kTile.Swizzled(line, own_k),
                                     from + row * params_.a.leading,
                                     static_cast<int>(Max<I64>(left_of_k, 0)));
    }
  }

  const CopierParams& params_;
  const EpilogueParams<E>& sizes_;
  Corner corner_;
  U32 thread_;
  ScaleCopier<block.scales, block.swapped, kThreads> scales_;
};

}  // namespace hone::device::sm90
