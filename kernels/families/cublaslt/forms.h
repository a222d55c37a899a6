// The two ways in which cuBLASLt serves an epilogue: with one of its own, or followed by a pass.
#pragma once

#include <optional>
#include <string>

#include "kernels/families/common/plan_draft.h"
#include "kernels/runtime/cublaslt/cublaslt_form.h"

namespace hone::cublaslt {

inline constexpr const char* kPassHeader = "kernels/families/cublaslt/pass.cuh";

std::string PassSource(const Problem& problem);

// Adds `step`, turned to put the product in scratch, and then the pass.
void AddProductAndPass(PlanDraft& draft, const Problem& problem, v1::CublasltStep step);

}  // namespace hone::cublaslt
