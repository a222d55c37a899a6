#pragma once

#include <span>

#include "kernels/reference/reference.h"

namespace hone {

// Works out the bounds of every output from those of the product. `tensors` follow the graph's, and
// an input's `low` is the input itself.
absl::Status EvaluateEpilogue(Reference& reference, Driver& driver, const epilogue::Graph& graph,
                              double alpha, double beta, const reference::Bounds& acc,
                              std::span<const reference::Bounds> tensors);

}  // namespace hone
