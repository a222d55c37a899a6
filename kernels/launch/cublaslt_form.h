// Which problems cuBLASLt can do alone.
#pragma once

#include <optional>

#include "hone/v1/plan.pb.h"
#include "kernels/problem/problem.h"

namespace hone::cublaslt {

// The step, but for its attributes and workspace, if the library alone can do the whole problem.
std::optional<v1::CublasltStep> OwnForm(const Problem& problem);

}  // namespace hone::cublaslt
