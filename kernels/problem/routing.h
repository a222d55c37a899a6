// The rows that a grouped problem is verified and timed on.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/problem/problem.h"

namespace hone {

struct Routing {
  std::vector<int32_t> ends;    // Of each group.
  std::vector<int32_t> a_rows;  // For each of the M rows, whether or not the problem has indices.
  std::vector<int32_t> d_rows;

  // That of the operand with this name, or null.
  const std::vector<int32_t>* Find(absl::string_view name) const;
};

// The groups' ends under the problem's spread. For a layer of experts they are those of
// StatedIds(), with the largest group first.
std::vector<int32_t> StatedEnds(const Problem& problem);

// With those ends. Indices are shuffled, the same way every time.
Routing StatedRouting(const Problem& problem);

// Very uneven groups, among them empty ones: the first and the last, if there are four or more.
// Offsets at either end lie beyond it, and some indices lie outside their matrices.
Routing AwkwardRouting(const Problem& problem);

// For a layer of experts, the ids that a router might give: each token draws different experts,
// evenly or as the spread says. Of several such draws, it is the one with the busiest expert.
std::vector<int32_t> StatedIds(const Problem& layer);

// Most pairs go to one expert, and the first expert may have none. Ids repeat within a token, some
// are no expert's, and some tokens have only such ids.
std::vector<int32_t> AwkwardIds(const Problem& layer);

// Each expert's pairs in their order. `a_rows` are their tokens, and `d_rows` the pairs themselves.
Routing RoutingOfIds(const Problem& layer, const std::vector<int32_t>& ids);

// One of the layer's products, with just the rows that its stated ids give it.
Problem AsStated(Problem product, const Problem& layer);

}  // namespace hone
