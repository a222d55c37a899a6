#pragma once

#include <set>
#include <string>

namespace hone {

// As in v1::Conditions.
struct Conditions {
  int clock_mhz = 0;
  double power_w = 0;
  std::set<std::string> throttle_reasons;
  int other_users = 0;
};

}  // namespace hone
