// honed's flags and settings file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/access/access.h"
#include "server/fleet/settings.h"
#include "server/jobs/device_runner.h"
#include "server/jobs/limits.h"
#include "server/telemetry/log.h"

namespace hone {

struct DaemonSettings {
  std::vector<std::string> listen;
  std::optional<int> connection;  // An inherited socket to serve.
  std::optional<gid_t> socket_group;
  AccessSettings access;
  bool insecure = false;
  Limits limits;
  FleetSettings fleet;
  std::string metrics;  // Empty for none.
  std::string database;
  std::string devices = "all";
  int compile_workers = 0;
  absl::Duration compile_timeout = absl::Minutes(2);
  absl::Duration trial_timeout = absl::Seconds(30);
  RunnerTimes times;
  bool no_yield = false;
  LogLevel log_level = LogLevel::kInfo;
  bool exit_with_parent = false;
  absl::Duration on_demand;  // If not zero, it detaches, and leaves after so long without work.
};

// Nothing if the flags only asked for help or the version, which has then been printed.
absl::StatusOr<std::optional<DaemonSettings>> ParseDaemonSettings(int argc,
                                                                  const char* const* argv);

}  // namespace hone
