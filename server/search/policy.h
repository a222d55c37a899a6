#pragma once

#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "kernels/families/registry.h"

namespace hone {

// Decides what to try next: first the hints and the best few seeds, then the neighbours of the
// fastest few configs, with a further seed now and then. It knows no worker and no clock, so
// recorded timings can drive it. Any number of configs may be out at once, and return in any order.
class SearchPolicy {
 public:
  using NeighbourFinder = std::function<std::vector<Estimate>(const Config&)>;

  // Seeds and neighbours come with the best estimate first. A `thorough` search passes over none.
  SearchPolicy(const std::vector<Estimate>& hints, const std::vector<Estimate>& seeds,
               NeighbourFinder find_neighbours, bool thorough);

  // Never a config that it has given or been told of. Nothing if the rest are hopeless, which a
  // later Record() may change.
  std::optional<Estimate> Next();

  // A config's time, or nothing if it failed. It need not have come from Next().
  void Record(const Estimate& tried, std::optional<double> time_us);

  // The time of a config outside this search that can be served.
  void RecordRival(double time_us);

  // Whether a config can no longer be expected to win.
  bool IsHopeless(const Estimate& candidate) const;

 private:
  struct Verified {
    Estimate estimate;
    std::optional<std::deque<Estimate>> neighbours;  // Found when they are first wanted.
  };
  struct Tally {
    int verified = 0;
    int failed = 0;
  };

  std::optional<Estimate> TakeFrom(std::deque<Estimate>& candidates);
  std::optional<Estimate> TakeNeighbour();
  bool IsBroken(const std::string& family) const;

  std::deque<Estimate> hints_;
  std::deque<Estimate> seeds_;
  NeighbourFinder find_neighbours_;
  bool thorough_;
  int turn_ = 0;
  absl::flat_hash_set<std::string> seen_;
  absl::flat_hash_map<std::string, double> out_;  // The estimates of configs being tried.
  absl::flat_hash_map<std::string, Tally> tallies_;
  std::multimap<double, Verified> by_time_;
  double rival_us_ = std::numeric_limits<double>::infinity();
};

}  // namespace hone
