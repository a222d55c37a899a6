#include "server/worker/power_meter.h"

#include <thread>

#include "support/status.h"

namespace hone {
namespace {

using Clock = std::chrono::steady_clock;

struct Reading {
  double joules;
  Clock::time_point time;
};

absl::StatusOr<Reading> NextStep(const std::function<std::optional<double>()>& joules,
                                 Clock::duration patience) {
  const std::optional<double> before = joules();
  for (const auto deadline = Clock::now() + patience; before && Clock::now() < deadline;) {
    const std::optional<double> now = joules();
    if (now && *now > *before) return Reading{*now, Clock::now()};
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  return absl::FailedPreconditionError(
      "the device's energy counter does not move; use --objective time");
}

}  // namespace

absl::StatusOr<double> MeasureWatts(const std::function<std::optional<double>()>& joules,
                                    const MeterTimes& times) {
  std::this_thread::sleep_for(times.settling);
  HONE_ASSIGN_OR_RETURN(const Reading first, NextStep(joules, times.longest_step));
  std::this_thread::sleep_for(times.window);
  HONE_ASSIGN_OR_RETURN(const Reading last, NextStep(joules, times.longest_step));
  return (last.joules - first.joules) /
         std::chrono::duration<double>(last.time - first.time).count();
}

}  // namespace hone
