// The source and the arguments of kernels/device/epilogue/strip_epilogue.cuh.
#pragma once

#include <string>

#include "kernels/families/target.h"
#include "kernels/layout/strip_layout.h"
#include "kernels/runtime/plan/plan_builder.h"

namespace hone {

// The start of a translation unit, which leaves hone::device open. It includes `header`, and
// defines a struct Config with the types Left, Right and Epilogue, and the constants kStrips,
// kStoresBits and kBlock. That is a `block_type`, which has the strips, the pairing and
// `assignments`.
std::string StripKernelSource(absl::string_view header, const Problem& problem,
                              const Target& target, const layout::StripLayout& strips,
                              absl::string_view block_type, absl::string_view assignments);

// Adds the maps of the staged outputs and then of the staged inputs, and the conditions of all
// stores.
void AddStripTensors(v1::Plan& plan, v1::KernelStep& step, const Problem& problem,
                     const layout::StripLayout& strips);

}  // namespace hone
