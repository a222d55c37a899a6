// What scales and groups add to a user's epilogue.
#pragma once

#include "absl/status/statusor.h"
#include "kernels/problem/problem.h"

namespace hone {

// Scales that are constant along K become inputs, which multiply `acc` before anything reads it.
// With groups, a tensor that has rows spans all groups, and follows the indices of its rows. The
// text stays the user's.
absl::StatusOr<epilogue::Graph> FullEpilogue(const Problem& problem, epilogue::Graph graph);

}  // namespace hone
