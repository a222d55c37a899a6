#include "server/search/policy.h"

#include <algorithm>
#include <utility>

namespace hone {
namespace {

constexpr int kOpeningSeeds = 4;
constexpr int kTurnsPerSeed = 3;
constexpr int kConfigsRefined = 3;

// Estimates are rough, so only a wide margin rules a config out.
constexpr double kHopelessBehindBest = 2;
constexpr double kHopelessBehindRival = 3;

// A family that fails this often without one success is taken to be broken for the problem.
constexpr int kMostFailuresOfFamily = 24;

}  // namespace

SearchPolicy::SearchPolicy(const std::vector<Estimate>& hints, const std::vector<Estimate>& seeds,
                           NeighbourFinder find_neighbours, bool thorough)
    : hints_(hints.begin(), hints.end()),
      seeds_(seeds.begin(), seeds.end()),
      find_neighbours_(std::move(find_neighbours)),
      thorough_(thorough) {}

std::optional<Estimate> SearchPolicy::Next() {
  if (std::optional<Estimate> hint = TakeFrom(hints_)) return hint;
  const bool seeds_first = turn_ < kOpeningSeeds || turn_ % kTurnsPerSeed == 0;
  std::optional<Estimate> next = seeds_first ? TakeFrom(seeds_) : TakeNeighbour();
  if (!next) next = seeds_first ? TakeNeighbour() : TakeFrom(seeds_);
  if (next) ++turn_;
  return next;
}

void SearchPolicy::Record(const Estimate& tried, std::optional<double> time_us) {
  const std::string text = ToString(tried.config);
  seen_.insert(text);
  out_.erase(text);
  Tally& tally = tallies_[tried.config.family];
  ++(time_us ? tally.verified : tally.failed);
  if (time_us) by_time_.emplace(*time_us, Verified{.estimate = tried});
}

void SearchPolicy::RecordRival(double time_us) { rival_us_ = std::min(rival_us_, time_us); }

bool SearchPolicy::IsHopeless(const Estimate& candidate) const {
  if (thorough_) return false;
  if (IsBroken(candidate.config.family)) return true;
  if (by_time_.empty()) {
    return std::ranges::any_of(out_, [&](const auto& out) {
      return candidate.time_us > kHopelessBehindBest * out.second;
    });
  }
  // The fastest config shows how far off the estimates are. The candidate gets the kinder reading.
  const auto& [best_us, best] = *by_time_.begin();
  const double scale = best_us < best.estimate.time_us ? best_us / best.estimate.time_us : 1;
  return candidate.time_us * scale >
         std::min(kHopelessBehindBest * best_us, kHopelessBehindRival * rival_us_);
}

// Hopeless candidates stay in the list: they are needed after all if the hopeful ones fail.
std::optional<Estimate> SearchPolicy::TakeFrom(std::deque<Estimate>& candidates) {
  for (auto candidate = candidates.begin(); candidate != candidates.end();) {
    if (IsHopeless(*candidate)) {
      ++candidate;
      continue;
    }
    Estimate taken = std::move(*candidate);
    candidate = candidates.erase(candidate);
    std::string text = ToString(taken.config);
    if (!seen_.insert(text).second) continue;
    out_.emplace(std::move(text), taken.time_us);
    return taken;
  }
  return std::nullopt;
}

std::optional<Estimate> SearchPolicy::TakeNeighbour() {
  int rank = 0;
  for (auto& [time_us, verified] : by_time_) {
    if (++rank > kConfigsRefined) break;
    if (!verified.neighbours) {
      const std::vector<Estimate> found = find_neighbours_(verified.estimate.config);
      verified.neighbours.emplace(found.begin(), found.end());
    }
    if (std::optional<Estimate> next = TakeFrom(*verified.neighbours)) return next;
  }
  return std::nullopt;
}

bool SearchPolicy::IsBroken(const std::string& family) const {
  const auto tally = tallies_.find(family);
  return tally != tallies_.end() && tally->second.verified == 0 &&
         tally->second.failed >= kMostFailuresOfFamily;
}

}  // namespace hone
