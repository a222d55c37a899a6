// What every family promises of a layer of experts. Each answer is known without the reference.
#pragma once

#include "tests/rig/rig.h"

namespace hone::test {

// `family` may include knobs.
void ExpectAnyRoutingIsRight(Rig& rig, absl::string_view family);
void ExpectATokenIgnoresItsBatch(Rig& rig, absl::string_view family);

}  // namespace hone::test
