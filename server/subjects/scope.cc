#include "server/subjects/scope.h"

#include <algorithm>
#include <set>

#include "hone/v1/job.pb.h"
#include "server/search/options.h"
#include "support/status.h"

namespace hone {
namespace {

// The options' spaces, then a space with no knobs for each other family that they allow.
absl::StatusOr<std::vector<Space>> SpacesOf(const v1::SearchOptions& options) {
  std::set<std::string> families;
  for (const std::string& name : options.families()) {
    HONE_RETURN_IF_ERROR(WithContext(FindFamily(Normalized(name)).status(), "families"));
    families.insert(Normalized(name));
  }
  std::vector<Space> spaces;
  for (const std::string& text : options.spaces()) {
    HONE_ASSIGN_OR_RETURN(Space space, ParseSpace(text));
    HONE_RETURN_IF_ERROR(FindFamily(space.family).status());
    if (!families.empty() && !families.contains(space.family)) {
      return InvalidArgument("spaces: ", space.family,
                             " is not among `families`; add it there, or leave its space out");
    }
    spaces.push_back(std::move(space));
  }
  if (families.empty() && spaces.empty()) {
    for (const Family* family : AllFamilies()) families.emplace(family->name());
  }
  for (const Space& space : spaces) families.erase(space.family);
  for (const std::string& family : families) spaces.push_back({.family = family});
  return spaces;
}

}  // namespace

absl::StatusOr<Scope> Scope::Of(const Problem& problem, const Target& target,
                                const v1::SearchOptions& options) {
  Scope scope(problem, target);
  HONE_RETURN_IF_ERROR(scope.Include(options));
  for (const std::string& name : scope.whole_families_) {
    std::ranges::move(RankedSeeds(**FindFamily(name), problem, target),
                      std::back_inserter(scope.seeds_));
  }
  std::ranges::stable_sort(scope.seeds_, {}, &Estimate::time_us);
  return scope;
}

absl::Status Scope::Check(const Problem& problem, const Target& target,
                          const v1::SearchOptions& options) {
  return Scope(problem, target).Include(options);
}

absl::Status Scope::Include(const v1::SearchOptions& options) {
  HONE_ASSIGN_OR_RETURN(const std::vector<Space> spaces, SpacesOf(options));
  absl::Status refusal;
  for (const Space& space : spaces) {
    HONE_ASSIGN_OR_RETURN(const Family* family, FindFamily(space.family));
    const absl::Status runs = CheckMayServe(*family, problem_, target_);
    if (runs.ok()) HONE_RETURN_IF_ERROR(Include(space));
    if (refusal.ok() || (!runs.ok() && family->RunsOn(target_))) refusal = runs;
  }
  if (!whole_families_.empty() || !space_configs_.empty()) return absl::OkStatus();
  return InvalidArgument(refusal.message(), "; name other families, or another device");
}

absl::Status Scope::Include(const Space& space) {
  if (space.knobs.empty()) {
    whole_families_.insert(space.family);
    return absl::OkStatus();
  }
  HONE_ASSIGN_OR_RETURN(std::vector<Config> configs, LegalConfigs(problem_, target_, space));
  for (Config& config : configs) {
    if (space_configs_.insert(ToString(config)).second) {
      seeds_.push_back(Estimated(std::move(config)));
    }
  }
  return absl::OkStatus();
}

bool Scope::Contains(const Config& config) const {
  return whole_families_.contains(config.family) || space_configs_.contains(ToString(config));
}

std::optional<Estimate> Scope::Adopt(absl::string_view text) const {
  absl::StatusOr<Config> config = ParseConfig(text);
  if (config.ok()) config = Complete(problem_, target_, *config);
  if (!config.ok() || !Contains(*config)) return std::nullopt;
  return Estimated(*std::move(config));
}

std::vector<Estimate> Scope::NeighboursOf(const Config& config) const {
  std::vector<Estimate> neighbours;
  for (Config& neighbour : Neighbours(problem_, target_, config)) {
    if (Contains(neighbour)) neighbours.push_back(Estimated(std::move(neighbour)));
  }
  std::ranges::stable_sort(neighbours, {}, &Estimate::time_us);
  return neighbours;
}

Estimate Scope::Estimated(Config config) const {
  const double time_us = (*FindFamily(config.family))->EstimateUs(problem_, target_, config);
  return {std::move(config), time_us};
}

}  // namespace hone
