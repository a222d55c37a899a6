#pragma once

#include "kernels/families/sm90/settings.h"

namespace hone::sm90 {

// The time of one call with a cold L2, for legal settings.
double EstimateUs(const Problem& problem, const Target& target, const Settings& settings);

}  // namespace hone::sm90
