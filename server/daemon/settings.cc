#include "server/daemon/settings.h"

#include <CLI/CLI.hpp>
#include <map>

#include "kernels/launch/host_cpu.h"
#include "support/address.h"
#include "support/defaults.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr int kMostCompileWorkers = 1024;

void AddDuration(CLI::App& app, const std::string& flag, absl::Duration& duration,
                 const std::string& help) {
  const auto parse = [flag, &duration](const std::string& text) {
    if (absl::ParseDuration(text, &duration) && duration > absl::ZeroDuration() &&
        duration <= absl::Hours(24)) {
      return;
    }
    throw CLI::ValidationError(flag, Quoted(text) + " is not a duration up to 24h, such as 30s");
  };
  app.add_option_function<std::string>(flag, parse, help)
      ->type_name("TIME")
      ->default_str(absl::FormatDuration(duration));
}

void AddFlags(CLI::App& app, DaemonSettings& settings, std::string& log_level) {
  app.set_version_flag("--version", "honed " HONE_VERSION);
  app.set_config("--settings", "", "Read these flags from a TOML file")->type_name("FILE");
  app.allow_config_extras(CLI::config_extras_mode::error);
  app.add_option("--listen", settings.listen,
                 absl::StrCat("HOST:PORT or unix:PATH; repeat it for more. Default: ",
                              kDefaultAddress, ", and honed.sock beside the database"))
      ->type_name("ADDRESS");
  app.option_defaults()->always_capture_default();
  app.add_option("--metrics", settings.metrics, "Where to serve Prometheus, or none")
      ->type_name("HOST:PORT");
  app.add_option("--db", settings.database, "The database, made if absent")->type_name("FILE");
  app.add_option("--devices", settings.devices,
                 "all, or cpu, ordinals and UUIDs with commas between")
      ->type_name("LIST");
  app.add_option("--compile-workers", settings.compile_workers, "Compilers that run at once")
      ->check(CLI::Range(1, kMostCompileWorkers));
  AddDuration(app, "--compile-timeout", settings.compile_timeout, "Deadline of one compile");
  AddDuration(app, "--trial-timeout", settings.trial_timeout,
              "Deadline of one trial; large problems get more");
  AddDuration(app, "--idle-timeout", settings.idle_timeout, "How long an idle worker stays");
  app.add_option("--log-level", log_level, "debug, info, warning, error or off")
      ->type_name("LEVEL");
  app.add_flag("--exit-with-parent", settings.exit_with_parent,
               "Stop when the parent process does");
  app.footer("Example:\n  honed --listen unix:/run/hone/honed.sock --db /var/lib/hone/hone.db");
}

absl::StatusOr<LogLevel> ParseLogLevel(const std::string& text) {
  const std::map<std::string, LogLevel> levels = {{"debug", LogLevel::kDebug},
                                                  {"info", LogLevel::kInfo},
                                                  {"warning", LogLevel::kWarning},
                                                  {"error", LogLevel::kError},
                                                  {"off", LogLevel::kOff}};
  if (levels.contains(text)) return levels.at(text);
  return InvalidArgument("--log-level: unknown level ", Quoted(text),
                         "; use debug, info, warning, error or off");
}

absl::Status SettleAddresses(DaemonSettings& settings) {
  if (settings.listen.empty()) {
    settings.listen = {kDefaultAddress, "unix:" + SocketBeside(settings.database).string()};
  }
  for (const std::string& address : settings.listen) {
    HONE_RETURN_IF_ERROR(CheckAddress("--listen", address, /*to_listen=*/true));
  }
  if (settings.metrics == "none") {
    settings.metrics.clear();
  } else if (SocketPath(settings.metrics) || !CheckAddress("", settings.metrics, true).ok()) {
    return InvalidArgument("--metrics: ", Quoted(settings.metrics),
                           " is not an address; write HOST:PORT or none");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<DaemonSettings>> ParseDaemonSettings(int argc,
                                                                  const char* const* argv) {
  DaemonSettings settings = {.metrics = kDefaultMetricsAddress,
                             .database = DefaultDatabasePath(),
                             .compile_workers = HostCores()};
  std::string log_level = "info";
  CLI::App app("Tunes GEMM kernels, stores the best, and serves them over gRPC.", "honed");
  AddFlags(app, settings, log_level);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    app.exit(done);
    return std::nullopt;
  } catch (const CLI::Error& error) {
    return InvalidArgument(error.what(), "; see `honed --help`");
  }
  if (settings.database.empty()) return InvalidArgument("--db: the path is empty; name a file");
  HONE_ASSIGN_OR_RETURN(settings.log_level, ParseLogLevel(log_level));
  HONE_RETURN_IF_ERROR(SettleAddresses(settings));
  return settings;
}

}  // namespace hone
