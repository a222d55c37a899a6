// The configs of a product that a job may consider.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "kernels/families/registry.h"

namespace hone {
namespace v1 {
class SearchOptions;
}  // namespace v1

class Scope {
 public:
  // A named family that cannot run the problem is left out, unless that leaves nothing. A space
  // with no knobs is its whole family.
  static absl::StatusOr<Scope> Of(const Problem& problem, const Target& target,
                                  const v1::SearchOptions& options);

  // The error that Of() would give, without the time that ranking seeds takes.
  static absl::Status Check(const Problem& problem, const Target& target,
                            const v1::SearchOptions& options);

  // The spaces' configs and the other families' seeds, the best estimate first.
  const std::vector<Estimate>& seeds() const { return seeds_; }

  // For a complete config.
  bool Contains(const Config& config) const;

  // A config from another problem or an earlier run, if it is legal here and in the scope.
  std::optional<Estimate> Adopt(absl::string_view text) const;

  // Those in the scope, the best estimate first.
  std::vector<Estimate> NeighboursOf(const Config& config) const;

 private:
  Scope(const Problem& problem, Target target) : problem_(problem), target_(std::move(target)) {}

  absl::Status Include(const v1::SearchOptions& options);
  absl::Status Include(const Space& space);
  Estimate Estimated(Config config) const;

  Problem problem_;
  Target target_;
  std::set<std::string> whole_families_;
  absl::flat_hash_set<std::string> space_configs_;
  std::vector<Estimate> seeds_;
};

}  // namespace hone
