#pragma once

#include <span>

#include "kernels/reference/reference.h"

namespace hone {

// The addresses of Evaluation's `row_groups` and `row_sources`.
struct RowOrigins {
  Address groups = 0;
  Address sources = 0;
};

// Works out the bounds of every output from those of the product. `tensors` follow the graph's, and
// an input's `low` is the input itself.
absl::Status EvaluateEpilogue(Reference& reference, Driver& driver, const epilogue::Graph& graph,
                              double alpha, double beta, const reference::Bounds& acc,
                              std::span<const reference::Bounds> tensors, RowOrigins rows = {});

}  // namespace hone
