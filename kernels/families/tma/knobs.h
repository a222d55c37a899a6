// The knobs that Hopper and Blackwell share, and what follows from them and the problem.
#pragma once

#include <algorithm>
#include <utility>

#include "kernels/families/common/tile_order.h"
#include "kernels/families/tma/block.h"

namespace hone {

enum class Store : uint8_t { kDirect, kStaged };

// What the settings of Hopper and Blackwell share, beside their blocks.
struct TmaSettings : KnobSettings {
  Store store = Store::kDirect;
  int l2_promotion = 0;  // In bytes.
  TileOrder order;
};

// Those of the epilogue. Here and below, `block` lies in the settings.
KnobTable StripKnobs(const Problem& problem, TmaSettings& settings, layout::TmaBlock& block);

// With swapped operands, the fewest rows of a tile that hold all that the epilogue joins.
int RowSpan(const Problem& problem, const layout::TmaBlock& block);

// Fills in all that the problem decides, for a block that knows its `swap_ab`.
void DescribeOperands(const Problem& problem, layout::TmaBlock& block);

// Fills in the block's `strips`, which has its warps, strips and `scatters`. Unless the knobs say
// otherwise, it stages what TMA can move, if that `pays`, in the shortest rings. D is always in a
// ring of stores that is asked for, and what is in no ring is moved directly.
void LayOutStrips(const Problem& problem, TmaSettings& settings, bool pays,
                  layout::TmaBlock& block);

// Gives a block's shared memory to the stages first, and what is left over to longer rings.
template <typename Block>
void FillSharedMemory(const TmaSettings& settings, int max_stages, int limit_bytes, Block& block) {
  if (!settings.IsGiven(block.stages)) {
    block.stages = std::max(std::min(limit_bytes / block.StageBytes(), max_stages), 2);
    while (block.stages > 2 && block.SharedBytes() > limit_bytes) --block.stages;
  }
  const auto grow = [&](int& buffers, int to) {
    if (settings.IsGiven(buffers) || buffers == 0) return;
    const int before = std::exchange(buffers, to);
    if (block.SharedBytes() > limit_bytes) buffers = before;
  };
  // A load waits far longer for its data than a store does for its buffer.
  grow(block.strips.loads.buffers, 3);
  grow(block.strips.loads.buffers, 4);
  grow(block.strips.stores.buffers, 2);
  grow(block.strips.stores.buffers, 4);
}

bool HasMatrixInputs(const Problem& problem);

// About how many registers it needs beyond those of a plain store.
int EpilogueRegisters(const Problem& problem, const layout::StripLayout& strips);

}  // namespace hone
