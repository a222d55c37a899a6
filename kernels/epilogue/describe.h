#pragma once

#include <string>

#include "kernels/epilogue/graph.h"

namespace hone::epilogue {

// The graph's operations, one to a line, and its arithmetic, for a person.
std::string Describe(const Graph& graph);

}  // namespace hone::epilogue
