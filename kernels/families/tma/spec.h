// The generated source of a kernel whose block is a layout::TmaBlock.
#pragma once

#include <string>

#include "kernels/families/tma/block.h"
#include "kernels/problem/problem.h"

namespace hone {

// Members of a Spec: the types Left and Right, and the constants kStoresBits and kBlock. That is a
// `type`. It has `assignments`, and those members of `block` that are no knobs.
std::string TmaSpec(const Problem& problem, const layout::TmaBlock& block, absl::string_view type,
                    absl::string_view assignments);

// Whole s32 sums get the epilogue of an f32, which keeps their bits.
std::string TmaEpilogueSource(const Problem& problem);

}  // namespace hone
