// Vector clocks: what a thread can be sure has happened, whatever the schedule.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace hone::gpu_model {

// Something whose accesses happen in order: a thread, a warp's wgmmas, a thread's TMA stores, or
// the copies that count on one mbarrier. Each gets a range of kActorStride numbers. A warp's first
// number speaks for all of its lanes, which follow it; that keeps clocks short.
using Actor = uint32_t;
inline constexpr Actor kActorStride = 64;

// A place in an actor's order, from 1.
using Time = uint32_t;
inline constexpr Time kNever = UINT32_MAX;

// How far an actor is known to have come.
struct Progress {
  Time executed = 0;  // Enough to reuse a buffer that it read, and for asynchronous operations.
  Time visible = 0;   // Its ordinary writes were released and acquired.
  Time fenced = 0;    // They also passed a proxy fence, or in tensor memory a tcgen05 fence.
  bool operator==(const Progress&) const = default;
};

// An immutable set of Progress by Actor. Copies share storage and results are remembered, so the
// 32 lanes of a warp pay for an operation once.
class Clock {
 public:
  struct Entry {
    Actor actor = 0;
    Progress progress;
    bool operator==(const Entry&) const = default;
  };

  Clock() = default;
  // `entries` are in order of actor.
  explicit Clock(std::vector<Entry> entries);
  static Clock Executed(Actor actor, Time time) { return Clock({{actor, {.executed = time}}}); }

  Progress Of(Actor actor) const;

  void Join(const Clock& other);
  // What synchronisation that orders no memory access passes on.
  Clock WithoutVisibility() const;
  Clock AfterProxyFence() const;

  bool empty() const { return data_ == nullptr; }
  // Equal for copies of one clock.
  uint64_t id() const { return empty() ? 0 : data_->id; }

 private:
  struct Data {
    std::vector<Entry> entries;
    uint64_t id = 0;
    mutable Entry last_found;
  };

  template <typename Change>
  Clock WithEach(uint64_t operation, Change change) const;

  std::shared_ptr<const Data> data_;
};

}  // namespace hone::gpu_model
