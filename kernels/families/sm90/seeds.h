#pragma once

#include <vector>

#include "kernels/families/sm90/settings.h"

namespace hone::sm90 {

// The settings with the best estimates, with few enough of each tile that they differ.
std::vector<Settings> Seeds(const Problem& problem, const Target& target);

}  // namespace hone::sm90
