#pragma once

#include "kernels/families/family.h"
#include "kernels/families/sm90/settings.h"

namespace hone::sm90 {

v1::Plan MakePlan(const Problem& problem, const Target& target, const Settings& settings);

}  // namespace hone::sm90
