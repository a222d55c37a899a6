// A whole layer of experts, which is two grouped products. A *pair* is a token and one of the
// `topk` experts that it goes to.
//
//   A, M x K --- up: B and the epilogue ---> hidden, pairs x I --- down ---> results, pairs x K
//   D, M x K: for each token, the sum of its pairs' results times their weights
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "kernels/problem/problem.h"

namespace hone {

inline constexpr const char* kDown = "down";
inline constexpr const char* kScaleOfDown = "down_scale";
inline constexpr const char* kTopkIds = "topk_ids";
inline constexpr const char* kTopkWeights = "topk_weights";

// Rows of the hidden values and of the results start at multiples of this many elements.
inline constexpr int kMoeRowElements = 64;

// For ProblemFromProto, once the problem has its A, its B and its epilogue. It does nothing to a
// problem that is no layer.
absl::Status SetMoe(const v1::Problem& message, Problem& problem);

inline int64_t PairsOf(const Problem& layer) { return layer.m() * layer.moe.topk; }

// Whether a product finds its rows of A, and of D, by indices.
struct RowIndices {
  bool gathers = false;
  bool scatters = false;
};

// Each has a row for each pair. If the first gathers, it does so from the layer's A.
Problem UpOf(const Problem& layer, RowIndices indices = {});
Problem DownOf(const Problem& layer, RowIndices indices = {});

// The layer's name for an operand of one of those. Empty if the operand lies inside the layer.
std::string NameInLayer(const Problem& product, const std::string& operand);

std::vector<OperandSpec> OperandsOfMoe(const Problem& layer);

// Every plan of a layer leaves two things in its scratch, so that each product can be verified on
// its real input. At the start is an s32 for each pair: its row of the hidden values, or -1 if its
// id is no expert's. The hidden values follow at this offset.
int64_t HiddenOffsetBytes(const Problem& layer);

}  // namespace hone
