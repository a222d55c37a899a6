// The first TMA load waits for the block's set-up and for its tensor map, and only then for DRAM.
// A plain prefetch needs neither, so it starts B's way to the L2 that much sooner.
#pragma once

#include "kernels/device/ptx/memory.cuh"
#include "kernels/families/sm90/copier.cuh"

namespace hone::device::sm90 {

// An overlapped launch hides its set-up anyway, and groups are not known before it.
constexpr bool PrefetchesB(const layout::Sm90Block& block) {
  return !block.Overlaps() && block.max_groups == 0 && block.parts_of_b == 1 &&
         !block.Tile(block.swap_ab).mn_major;
}

// One of `threads` shares of the first bytes of each line of the block's first tile of B.
template <typename E, layout::Sm90Block block, int threads>
HONE_DEVICE void PrefetchB(const DirectOperands& params, const EpilogueParams<E>& sizes,
                           const Work<block>& work, int thread) {
  constexpr layout::OperandTile kTile = block.Tile(block.swap_ab);
  constexpr int kCacheLineBytes = 128;
  constexpr int kCacheLines = kTile.extent <= 64 ? 4 : 2;  // More would hold up TMA's own loads.
  static_assert(threads % kCacheLines == 0);
  if (work.First() >= work.End()) return;
  const TileCoord coord = work.CoordOf(work.First());
  const int first_element = work.FirstK(work.First()) / (block.tile_depth / kTile.depth);
  const I64 byte =
      I64{first_element} * kTile.element_bytes + thread % kCacheLines * kCacheLineBytes;
  if (byte >= params.b_line_bytes) return;
  const U8* const from = params.b.data + coord.batch * params.b.batch_stride + byte;
  for (int line = thread / kCacheLines; line < kTile.extent; line += threads / kCacheLines) {
    const int n = ColumnOfB<block>(sizes, coord, line);
    if (n >= 0) PrefetchToL2(from + n * params.b.leading);
  }
}

}  // namespace hone::device::sm90
