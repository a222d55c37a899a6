// What makes an sm90 config illegal. An error names the knob, the rule and the numbers.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "kernels/families/operand_plan.h"
#include "kernels/families/sm90/settings.h"

namespace hone::sm90 {

// What TMA asks of addresses and strides.
inline constexpr int kTmaAlignmentBytes = kCopyAlignmentBytes;
inline constexpr int kWidestSwizzleBytes = 128;
inline constexpr int64_t kMostTmaStrideBytes = (int64_t{1} << 40) - 1;

// Coordinates are 32-bit, and a cluster's tile or split reaches past the end.
inline constexpr int64_t kMostExtent = (int64_t{1} << 31) - 65536;
inline constexpr int64_t kMostBlocks = (int64_t{1} << 31) - 1;

absl::Status CheckProblem(const Problem& problem);

// Whether D is the s32 sums themselves.
bool StoresWholeSums(const Problem& problem);

// Whether TMA can write the problem's D without touching its neighbours.
bool CanStoreByTma(const Problem& problem);

bool FitsASwizzle(const layout::StagingTile& tile);

absl::Status CheckSettings(const Problem& problem, const Target& target, const Settings& settings);

}  // namespace hone::sm90
