// What every family promises of a layer of experts. Each answer is known without the reference.
#pragma once

#include "tests/rig/rig.h"

namespace hone::test {

// `family` may include knobs.
void ExpectAnyRoutingIsRight(Rig& rig, absl::string_view family);
void ExpectATokenIgnoresItsBatch(Rig& rig, absl::string_view family);

// For weights of 8 bits or fewer, and a packed D: with no expert, and with one for all tokens.
void ExpectExtremeRoutingsAgree(Rig& rig, const Case& each);

}  // namespace hone::test
