// The charts of a report. Each returns HTML, and leaves out what has no times of its own.
#pragma once

#include <string>
#include <vector>

#include "client/cli/report/entry.h"

namespace hone::cli::report {

std::string Roofline(const std::vector<Entry>& entries);

std::string SpeedupAgainstM(const std::vector<Entry>& entries);

}  // namespace hone::cli::report
