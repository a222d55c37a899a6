// What neither Hopper nor Blackwell can do. An error names the knob, the rule and the numbers.
#pragma once

#include "absl/status/status.h"
#include "kernels/families/tma/block.h"
#include "kernels/problem/problem.h"

namespace hone {

// For a kernel that has widened weights as its rows, and up to 256 columns.
absl::Status CheckTmaProblem(const Problem& problem);

// Whether D is the s32 sums themselves.
bool StoresWholeSums(const Problem& problem);

bool FitsABox(const layout::StagingTile& tile, bool scatters);

// Whether TMA can write D in these chunks without touching its neighbours.
absl::Status CheckTmaStores(const Problem& problem, const layout::StripLayout& strips);

absl::Status CheckPairsAndBlocks(const Problem& problem, const layout::TmaBlock& block);

absl::Status CheckStrips(const Problem& problem, const layout::StripLayout& strips);

absl::Status CheckBlockCount(const Problem& problem, const layout::TmaBlock& block);

// `besides` follows the limit.
absl::Status CheckSharedMemory(int stages, int stage_bytes, int all_bytes, int limit_bytes,
                               absl::string_view besides = "");

}  // namespace hone
