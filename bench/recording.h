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
  Target target;
};

// An H100. Recordings are taken to be from one, unless their file's name starts with "h200".
Target Hopper();

// The file's last column is the time, and the others are a workload's or knobs: sm90's, those of a
// kernel like it with tile_m, or with no sizes any.
absl::StatusOr<std::vector<Recording>> ReadRecordings(const std::string& path);

// Reads the files that a program's arguments name.
std::vector<Recording> RecordingsOrExit(int argc, char** argv);

}  // namespace hone::bench
