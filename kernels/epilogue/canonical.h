#pragma once

#include <string>

#include "kernels/epilogue/graph.h"
#include "kernels/epilogue/parser.h"

namespace hone::epilogue {

// The statements that made `graph`, on one line: evenly spaced, with temporaries numbered, inputs
// declared first, and no parentheses or types that change nothing. D's type is left to the problem.
// It has no more tokens than the text had, so it is within the limits too.
std::string CanonicalText(const Syntax& syntax, const Graph& graph);

}  // namespace hone::epilogue
