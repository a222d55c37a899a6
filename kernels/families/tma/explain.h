// Pieces of what `hone explain` prints for a family that loads by TMA.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "kernels/layout/operand_tile.h"
#include "kernels/layout/strip_layout.h"
#include "kernels/problem/problem.h"

namespace hone::explanation {

std::string Line(absl::string_view label, absl::string_view text);

// A line of a budget. Empty for no bytes.
std::string BytesLine(absl::string_view label, int count, absl::string_view note = "");

std::string ProductLine(bool swapped);

// The heading of "A" or "B", its source and its atom.
std::string OperandLines(const Problem& problem, absl::string_view name,
                         const layout::OperandTile& tile);

// Such as "64 of K x 128 of M".
std::string BoxText(absl::string_view name, const layout::OperandTile& tile, int outer);

// How far a descriptor moves for each instruction, which takes `depth` of K.
std::string StepsLine(const layout::OperandTile& tile, int depth);

std::string ConflictsLine(int ways);

// How each of the epilogue's tensors is moved.
std::string TensorLines(const Problem& problem, const layout::StripLayout& strips);

}  // namespace hone::explanation
