#include "server/jobs/lane.h"

#include <algorithm>
#include <tuple>

namespace hone {

void Lane::Add(const Place& place) {
  size_ += shares_[place.caller].queued.insert(place).second ? 1 : 0;
}

bool Lane::Remove(const Place& place) {
  const bool was_queued = shares_[place.caller].queued.erase(place) > 0;
  size_ -= was_queued ? 1 : 0;
  return was_queued;
}

void Lane::Serve(const Place& place) {
  Remove(place);
  if (place.tier != Tier::kAwaited) return;
  Share& share = shares_[place.caller];
  share.round = std::max(share.round, place.order);
  share.last_turn = ++turns_;
}

std::optional<Lane::Place> Lane::Next(absl::FunctionRef<bool(int64_t job)> ready,
                                      size_t depth) const {
  const auto rank = [this](const Place& place) {
    const bool awaited = place.tier == Tier::kAwaited;
    return std::tuple(place.tier, awaited ? shares_.at(place.caller).last_turn : place.order,
                      place.job);
  };
  std::optional<Place> next;
  for (const auto& [caller, share] : shares_) {
    size_t seen = 0;
    for (const Place& place : share.queued) {
      if (seen++ == depth) break;
      if (!ready(place.job)) continue;
      if (!next || rank(place) < rank(*next)) next = place;
      break;
    }
  }
  return next;
}

int64_t Lane::NextRound(const std::string& caller) const {
  const auto share = shares_.find(caller);
  return 1 + (share == shares_.end() ? 0 : share->second.round);
}

size_t Lane::SizeOf(const std::string& caller) const {
  const auto share = shares_.find(caller);
  return share == shares_.end() ? 0 : share->second.queued.size();
}

}  // namespace hone
