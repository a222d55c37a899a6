// What docs/epilogues.md promises, as checks that any family's config must pass.
#pragma once

#include "tests/rig/rig.h"

namespace hone::test {

// Unused sides of a `where`, C in D's place, identities, NaN, rounding and saturation.
void ExpectEpiloguePromises(Rig& rig, absl::string_view config);

// With K of zero, and the reductions of an empty D.
void ExpectEpilogueOfZero(Rig& rig, absl::string_view config);

// Each function, over inputs from tiny to large, with A of this type.
void ExpectFunctionsWithinBounds(Rig& rig, absl::string_view config, absl::string_view type);

}  // namespace hone::test
