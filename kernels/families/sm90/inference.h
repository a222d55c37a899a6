// Fills in the knobs that a config leaves out.
#pragma once

#include "absl/status/statusor.h"
#include "kernels/families/sm90/knobs.h"
#include "kernels/families/sm90/settings.h"

namespace hone::sm90 {

// Legal settings that keep all that is given, or the rule that this breaks. The tile and the swap
// are picked by estimate, and the rest by rule of thumb.
absl::StatusOr<Settings> Infer(const Problem& problem, const Target& target, const Given& given);

}  // namespace hone::sm90
