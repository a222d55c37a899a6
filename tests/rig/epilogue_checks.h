// What docs/epilogues.md promises, as checks that any family's config must pass.
#pragma once

#include "tests/rig/rig.h"

namespace hone::test {

// Unused sides of a `where`, C in D's place, identities, NaN, rounding and saturation.
void ExpectEpiloguePromises(Rig& rig, absl::string_view config);

// Parts of B, partners, periods, the column's index and row sums, on values worked out by hand.
void ExpectLayerPromises(Rig& rig, absl::string_view config);

// A transformer layer's epilogues, for heads of 32 columns, of which 64 are rotated.
inline constexpr const char* kRotation =
    "r = rsqrt(sum(s[m,k/16]) / 64 + 1e-5); x = acc * r + bias[n%96]; "
    "y = acc[n^16] * r + bias[n^16%96]; "
    "D = where(n < 64, x * cos[m,n%32] + where(n % 32 < 16, -y, y) * sin[m,n%32], x)";
inline constexpr const char* kResidual =
    "h[m,n] = acc + x[m,n]; D = h * gain[n]; s[m,n/16] = sum(h * h)";
inline constexpr const char* kGate =
    "r = rsqrt(sum(s[m,k/16]) / 64 + 1e-5); D = silu(acc.lo * r) * (acc.hi * r)";
// With heads of 128, each normalised before it is rotated.
inline constexpr const char* kNormAndRotation =
    "r = rsqrt(sum(s[m,k/16]) / 64 + 1e-5); x = acc * r; y = acc[n^64] * r; "
    "q[m,n/128] = sum(x * x); t = rsqrt(q[m,n/128] * 0.0078125 + 1e-6); "
    "D = where(n < 256, x * t * g[n%128] * cos[m,n%128] + "
    "where(n % 128 < 64, -1, 1) * y * t * g[n^64%128] * sin[m,n%128], x)";

// With K of zero, and the reductions of an empty D.
void ExpectEpilogueOfZero(Rig& rig, absl::string_view config);

// Each function, over inputs from tiny to large, with A of this type.
void ExpectFunctionsWithinBounds(Rig& rig, absl::string_view config, absl::string_view type);

}  // namespace hone::test
