// From verified configs to a choice.
#pragma once

#include <optional>
#include <vector>

#include "server/search/job_run.h"

namespace hone {

// A job's verified configs that are in its scope, and its baseline, which need not be.
class Finalists {
 public:
  explicit Finalists(JobRun& run) : run_(run) {}

  void Add(const Estimate& estimate, double time_us);
  void SetBaseline(const Estimate& estimate, double time_us, bool may_stay);

  bool empty() const { return by_time_.empty(); }
  // The fastest time among all, and among hone's own configs. Zero if there is none.
  double BestUs() const;
  double BestOwnUs() const;

  // About how long Confirm() would take now.
  absl::Duration RaceTime() const;

  // Races the fastest few, and stores the winner as the subject's choice. Nothing if a config broke
  // down in the race or was revoked; it is then no longer here.
  absl::StatusOr<std::optional<v1::Choice>> Confirm();

 private:
  struct Timed {
    Estimate estimate;
    double time_us = 0;
  };

  std::vector<Timed> Close() const;
  std::vector<Timed> Field() const;
  absl::Duration RoundTime(const std::vector<Timed>& field) const;
  int Rounds(const std::vector<Timed>& field) const;
  void DropFailed();
  absl::StatusOr<bool> DropIfRevoked(const Config& config);

  JobRun& run_;
  std::vector<Timed> by_time_;
  std::optional<Timed> baseline_;
  bool baseline_may_stay_ = true;
};

}  // namespace hone
