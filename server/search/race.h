// Timing verified configs against each other, on fresh samples.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "server/search/job_run.h"
#include "server/search/statistics.h"

namespace hone {

struct Race {
  // The baseline comes first in both.
  std::vector<worker::Contender> contenders;
  std::vector<std::vector<double>> samples_us;
  std::vector<double> bare_samples_us;
  v1::Conditions conditions;
  bool provisional = false;
};

// Repeats a disturbed race a few times at most. Nothing if a candidate took the worker down: it now
// has a failed trial, and the caller should race again without it.
absl::StatusOr<std::optional<Race>> RunRace(JobRun& run, std::span<const Candidate> candidates,
                                            int rounds);

// The same at the low edge of the run's range, where each candidate is first verified, and that
// edge's baseline takes the first place. One that fails there gets a failed trial of the range.
absl::StatusOr<std::optional<Race>> RunRaceAtLowEdge(JobRun& run, std::vector<Candidate> candidates,
                                                     int rounds);

// Writes the median's interval, and returns its value.
inline double Split(const Median& median, v1::Interval* interval) {
  interval->set_low(median.low);
  interval->set_high(median.high);
  return median.value;
}

// Sets the fields that v1::Choice and v1::BenchResult share, for one of a race's candidates.
template <typename Result>
void WriteEvidence(const Race& race, std::span<const Candidate> candidates, size_t position,
                   Result& result) {
  *result.mutable_config() = ToProto(candidates[position].config());
  result.set_time_us(Split(MedianOf(race.samples_us[position]), result.mutable_time_interval_us()));
  v1::Baseline& baseline = *result.mutable_baseline();
  *baseline.mutable_config() = ToProto(candidates.front().config());
  baseline.set_time_us(Split(MedianOf(race.samples_us[0]), baseline.mutable_time_interval_us()));
  baseline.set_bare_time_us(MedianOf(race.bare_samples_us).value);
  result.set_speedup(Split(SpeedupOf(race.samples_us[0], race.samples_us[position]),
                           result.mutable_speedup_interval()));
  *result.mutable_conditions() = race.conditions;
  result.set_provisional(race.provisional);
}

}  // namespace hone
