#include "server/jobs/inbox.h"

#include <utility>

namespace hone {

void Inbox::Post(int index, Event event) {
  const std::lock_guard lock(mutex_);
  if (std::holds_alternative<v1::Job>(event)) {
    progress_[index] = std::move(event);
  } else {
    results_.push_back({index, std::move(event)});
  }
  changed_.notify_one();
}

void Inbox::Close(int index) {
  const std::lock_guard lock(mutex_);
  progress_.erase(index);
  --open_;
  changed_.notify_one();
}

std::optional<Inbox::News> Inbox::Take(absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, absl::ToChronoMilliseconds(timeout),
                    [this] { return open_ == 0 || !results_.empty() || !progress_.empty(); });
  if (!results_.empty()) {
    News news = std::move(results_.front());
    results_.pop_front();
    return news;
  }
  if (progress_.empty()) return std::nullopt;
  auto latest = progress_.extract(progress_.begin());
  return News{latest.key(), std::move(latest.mapped())};
}

bool Inbox::drained() const {
  const std::lock_guard lock(mutex_);
  return open_ == 0 && results_.empty();
}

}  // namespace hone
