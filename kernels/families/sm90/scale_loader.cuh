// The loader's way to bring FP8's block scales. It takes far fewer instructions than a copier's,
// and those would hold up the one warp of each consumer that shares the copier's scheduler.
#pragma once

#include "kernels/families/sm90/copier.cuh"

namespace hone::device::sm90 {

// Whether the loader brings this call's scales, so that the copier has nothing to do.
template <layout::Sm90Block block>
HONE_DEVICE bool LoaderBringsScales(const DirectOperands& params) {
  const GlobalTensor<const void>& a = params.scales.a;
  return block.scales.by_tma &&
         (reinterpret_cast<U64>(a.data) | a.leading * layout::kScaleWordBytes) % 16 == 0;
}

// For one tile. A's come by TMA, with zeros past the ends of M and K, and B's by cp.async.
template <typename E, layout::Sm90Block block>
class ScaleLoader {
 public:
  static constexpr int kTmaBytes = block.ScalesOfA().Bytes();

  HONE_DEVICE ScaleLoader(const TensorMap& map, const DirectOperands& params,
                          const EpilogueParams<E>& sizes, const TileCoord& coord)
      : map_(map),
        last_block_(static_cast<U32>(params.k - 1) / kDepth),
        first_m_(block.swap_ab ? Work<block>::FirstColumn(coord, block.tile_columns)
                               : Work<block>::FirstRow(coord)),
        batch_(coord.batch) {
    constexpr layout::ScaleTile kTile = kOfB;
    HONE_UNROLL
    for (int word = 0; word < kWords; ++word) {
      const int n = ColumnOfB<block>(sizes, coord, word * kTile.word_lines);
      of_b_[word] = ScaleAt<kOfB.grid>(params.scales.b, batch_, Max(n, 0), 0);
    }
  }

  // Once the stage expects kTmaBytes for them. It makes the stage's second arrival.
  HONE_DEVICE void Load(const Stages<block>& stages, const RingPosition<block.stages>& at,
                        U32 k) const {
    constexpr int kRightOffset = block.scales.RightOffset();
    constexpr int kRows = kOfB.Rows();
    const SharedAddress to = stages.Scales(at);
    // The consumers' loads from this lap's slots were all two laps ago.
    if (at.stage == 0) FenceProxyAsync();
    TmaLoad(to + (block.swap_ab ? kRightOffset : 0), map_, first_m_, k / kDepth, batch_,
            stages.Full(at.stage));
    HONE_UNROLL
    for (int i = 0; i < kRows * kWords; ++i) {
      constexpr int kBytes = layout::kScaleWordBytes;
      CopyAsync<kBytes>(to + (block.swap_ab ? 0 : kRightOffset) + i * kBytes,
                        of_b_[i % kWords] + Min(k / kDepth + i / kWords, last_block_), kBytes);
    }
    CopyAsyncArrive(stages.Full(at.stage));
  }

 private:
  static constexpr layout::ScaleTile kOfB = block.ScalesOfB();
  static constexpr int kWords = kOfB.RowWords();
  static constexpr U32 kDepth = kOfB.grid.depth;
  static_assert(kOfB.grid.k_contiguous && kDepth == block.ScalesOfA().grid.depth);

  const TensorMap& map_;
  U32 last_block_;
  int first_m_;
  int batch_;
  const float* of_b_[kWords];
};

// In its place, where the stages have no scales or the copier brings them.
struct NoScales {
  static constexpr int kTmaBytes = 0;
  template <typename... Arguments>
  HONE_DEVICE void Load(const Arguments&...) const {}
};

}  // namespace hone::device::sm90
