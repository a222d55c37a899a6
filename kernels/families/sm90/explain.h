#pragma once

#include <string>

#include "kernels/families/sm90/settings.h"

namespace hone::sm90 {

// The grid, the warps, the layouts and the budgets that follow from legal settings.
std::string Explain(const Problem& problem, const Target& target, const Settings& settings);

}  // namespace hone::sm90
