#pragma once

#include <string>
#include <vector>

#include "absl/time/time.h"

namespace hone {

struct FleetSettings {
  std::vector<std::string> urls;  // Empty for no fleet.
  std::string name;
  // These five are files.
  std::string authorities;
  std::string certificate;
  std::string key;
  std::string credentials;
  std::string password;
  // After this long a silent node loses its job, and a silent broker counts as away.
  absl::Duration patience = absl::Seconds(30);
  absl::Duration turn;  // A call that no node serves for this long becomes urgent.
};

}  // namespace hone
