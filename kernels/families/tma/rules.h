// What kernels that run kernels/device/epilogue/strip_epilogue.cuh cannot do. An error names the
// knob, the rule and the numbers.
#pragma once

#include "absl/status/status.h"
#include "kernels/layout/operand_tile.h"
#include "kernels/layout/strip_layout.h"
#include "kernels/problem/problem.h"

namespace hone {

// For a kernel that has widened weights as its rows, and up to 256 columns.
absl::Status CheckStripEpilogue(const Problem& problem);

// Whether D is the s32 sums themselves.
bool StoresWholeSums(const Problem& problem);

bool FitsABox(const layout::StagingTile& tile, bool scatters);

// Whether TMA can write D in these chunks without touching its neighbours.
absl::Status CheckTmaStores(const Problem& problem, const layout::StripLayout& strips);

// `half` is what one half of N has of the tile, where those lie side by side in a block.
absl::Status CheckPairsAndBlocks(const Problem& problem, bool swapped, int tile_columns,
                                 const layout::OperandTile* half);

absl::Status CheckStrips(const Problem& problem, const layout::StripLayout& strips);

// `besides` follows the limit.
absl::Status CheckSharedMemory(int stages, int stage_bytes, int all_bytes, int limit_bytes,
                               absl::string_view besides = "");

}  // namespace hone
