// The order of one device's queued jobs.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/functional/function_ref.h"

namespace hone {

// Awaited jobs go first. Among them callers take turns, and so do each caller's calls: a call's
// jobs are spread over the rounds that follow its caller's present one. Then come the jobs resumed
// after a restart, and last those of look-ups, the most missed first.
class Lane {
 public:
  enum class Tier : uint8_t { kAwaited, kResumed, kMissed };

  struct Place {
    Tier tier = Tier::kAwaited;
    int64_t order = 0;  // An awaited job's round. Lower goes first.
    int64_t job = 0;
    std::string caller;

    auto operator<=>(const Place&) const = default;
  };

  void Add(const Place& place);
  // False if it was not queued.
  bool Remove(const Place& place);
  // Removes it, and sends its caller to the back.
  void Serve(const Place& place);

  // The first job that is `ready`, among each caller's first `depth`.
  std::optional<Place> Next(absl::FunctionRef<bool(int64_t job)> ready,
                            size_t depth = SIZE_MAX) const;

  int64_t NextRound(const std::string& caller) const;
  size_t size() const { return size_; }
  size_t SizeOf(const std::string& caller) const;

 private:
  struct Share {
    std::set<Place> queued;
    int64_t round = 0;
    int64_t last_turn = 0;
  };

  std::map<std::string, Share> shares_;
  int64_t turns_ = 0;
  size_t size_ = 0;
};

}  // namespace hone
