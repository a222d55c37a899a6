#include "tests/gpu_model/machine/clock.h"

#include <algorithm>
#include <array>
#include <utility>

namespace hone::gpu_model {
namespace {

// Stand in for the second clock's id in the results of operations on one.
constexpr uint64_t kWithoutVisibility = UINT64_MAX;
constexpr uint64_t kAfterProxyFence = UINT64_MAX - 1;

thread_local uint64_t last_id = 0;

Actor WarpOf(Actor actor) { return actor - actor % kActorStride; }

Progress Furthest(const Progress& a, const Progress& b) {
  return {std::max(a.executed, b.executed), std::max(a.visible, b.visible),
          std::max(a.fenced, b.fenced)};
}

template <typename Compute>
const Clock& Remembered(uint64_t first, uint64_t second, Compute compute) {
  struct Result {
    std::pair<uint64_t, uint64_t> inputs;
    Clock clock;
  };
  thread_local std::array<Result, 1024> results;
  Result& result = results[(first * 31 + second) % results.size()];
  if (result.inputs != std::pair(first, second)) result = {{first, second}, compute()};
  return result.clock;
}

// Leaves out each lane that its warp's entry covers.
std::vector<Clock::Entry> Merge(const std::vector<Clock::Entry>& first,
                                const std::vector<Clock::Entry>& second) {
  std::vector<Clock::Entry> merged;
  merged.reserve(first.size() + second.size());
  Clock::Entry warp;
  auto a = first.begin();
  auto b = second.begin();
  while (a != first.end() || b != second.end()) {
    const bool from_first = b == second.end() || (a != first.end() && a->actor <= b->actor);
    Clock::Entry entry = from_first ? *a++ : *b++;
    if (b != second.end() && b->actor == entry.actor) {
      entry.progress = Furthest(entry.progress, b++->progress);
    }
    if (entry.actor == WarpOf(entry.actor)) {
      warp = entry;
    } else if (warp.actor == WarpOf(entry.actor) &&
               Furthest(warp.progress, entry.progress) == warp.progress) {
      continue;
    }
    merged.push_back(entry);
  }
  return merged;
}

}  // namespace

Clock::Clock(std::vector<Entry> entries)
    : data_(std::make_shared<const Data>(Data{.entries = std::move(entries), .id = ++last_id})) {}

Progress Clock::Of(Actor actor) const {
  if (empty()) return {};
  if (data_->last_found.actor == actor) return data_->last_found.progress;
  Progress progress;
  auto entry = std::partition_point(data_->entries.begin(), data_->entries.end(),
                                    [=](const Entry& each) { return each.actor < WarpOf(actor); });
  for (; entry != data_->entries.end() && entry->actor <= actor; ++entry) {
    if (entry->actor == actor || entry->actor == WarpOf(actor)) {
      progress = Furthest(progress, entry->progress);
    }
  }
  data_->last_found = {actor, progress};
  return progress;
}

void Clock::Join(const Clock& other) {
  if (other.empty() || other.data_ == data_) return;
  if (empty()) {
    *this = other;
    return;
  }
  *this = Remembered(id(), other.id(), [&] {
    std::vector<Entry> merged = Merge(data_->entries, other.data_->entries);
    if (merged == other.data_->entries) return other;
    return merged == data_->entries ? *this : Clock(std::move(merged));
  });
}

template <typename Change>
Clock Clock::WithEach(uint64_t operation, Change change) const {
  if (empty()) return {};
  return Remembered(id(), operation, [&] {
    std::vector<Entry> entries = data_->entries;
    for (Entry& entry : entries) change(entry.progress);
    return Clock(std::move(entries));
  });
}

Clock Clock::WithoutVisibility() const {
  return WithEach(kWithoutVisibility, [](Progress& progress) { progress.visible = 0; });
}

Clock Clock::AfterProxyFence() const {
  return WithEach(kAfterProxyFence, [](Progress& progress) {
    progress.fenced = std::max(progress.fenced, progress.visible);
  });
}

}  // namespace hone::gpu_model
