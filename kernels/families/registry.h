// The families, and the way from a user's text to complete configs.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/families/family.h"

namespace hone {

std::span<const Family* const> AllFamilies();

// An error lists the known names.
absl::StatusOr<const Family*> FindFamily(absl::string_view name);

// The CPU's baseline. Only the worker can call it, so it has traits but no Family.
inline constexpr absl::string_view kOpenblasFamily = "openblas";

// For the family of any trial or choice. One that this release does not know counts as hone's own.
FamilyTraits TraitsOf(absl::string_view family);

// Whether the family runs on the target and accepts the problem; else why not.
absl::Status CheckFamily(const Family& family, const Problem& problem, const Target& target);

// The same, for being served. Families sum K in different orders, so a batch-invariant problem is
// only for the most specialised one that runs it.
absl::Status CheckMayServe(const Family& family, const Problem& problem, const Target& target);

// Infers what `config` leaves out and checks every rule. INVALID_ARGUMENT gives the rule, the
// numbers and, where there is one, a legal neighbour.
absl::StatusOr<Config> Complete(const Problem& problem, const Target& target, const Config& config);

// The legal configs of a space, complete and distinct. An error if it has none, or names an unknown
// family, knob or value.
absl::StatusOr<std::vector<Config>> LegalConfigs(const Problem& problem, const Target& target,
                                                 const Space& space);

// A family's legal seeds, complete and distinct, the best estimate first. None if it cannot run
// the problem.
std::vector<Estimate> RankedSeeds(const Family& family, const Problem& problem,
                                  const Target& target);

// The config with the best estimate among all families.
absl::StatusOr<Config> BestEstimate(const Problem& problem, const Target& target);

// The legal, complete configs that are one step of one knob from the complete `config`.
std::vector<Config> Neighbours(const Problem& problem, const Target& target, const Config& config);

}  // namespace hone
