// Timings of many configs, from a CSV file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/families/registry.h"

namespace hone::bench {

struct Timing {
  Config config;
  double time_us = 0;
};

struct Recording {
  std::optional<Problem> problem;  // None for a kernel that is not hone's.
  std::vector<Timing> timings;     // Of distinct configs.
};

// The target that recordings of hone's kernels are taken to be from.
Target Hopper();

// The last column is the time. hone's own files have a workload's columns and `config`. In others,
// each remaining column is a knob; those of a Hopper kernel like sm90 are translated.
absl::StatusOr<std::vector<Recording>> ReadRecordings(const std::string& path);

}  // namespace hone::bench
