#pragma once

#include <string>
#include <vector>

#include "hone/v1/choice.pb.h"

namespace hone::cli {

// The trials in T4, the JSON in which auto-tuners exchange results. Times are in milliseconds.
std::string T4Of(const std::vector<v1::Trial>& trials);

}  // namespace hone::cli
