#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "absl/status/statusor.h"

namespace hone {

struct MeterTimes {
  // A GPU's counter lags, and so holds some of the load before this one.
  std::chrono::milliseconds settling{300};
  std::chrono::milliseconds window{1000};
  std::chrono::milliseconds longest_step{2000};
};

// The mean watts over a window. The counter moves in steps, so the window begins and ends as it
// moves.
absl::StatusOr<double> MeasureWatts(const std::function<std::optional<double>()>& joules,
                                    const MeterTimes& times = {});

}  // namespace hone
