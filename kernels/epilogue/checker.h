#pragma once

#include "absl/status/statusor.h"
#include "kernels/epilogue/graph.h"
#include "kernels/epilogue/parser.h"

namespace hone::epilogue {

// Gives the names their meaning and the tensors their types. No statements mean `D = acc`.
absl::StatusOr<Graph> Check(const Syntax& syntax, const Context& context);

// The type of a tensor that the text gives none.
DType DefaultType(const Graph& graph, const Port& port);

}  // namespace hone::epilogue
