#include "server/daemon/settings.h"

#include <grp.h>

#include <CLI/CLI.hpp>
#include <map>

#include <unistd.h>
#include <array>
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "kernels/runtime/drivers/host_cpu.h"
#include "server/daemon/settings_file.h"
#include "support/address.h"
#include "support/defaults.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr int kMaxCompileWorkers = 1024;

void AddDuration(CLI::App& app, const std::string& flag, absl::Duration& duration,
                 const std::string& help, absl::Duration most = absl::Hours(24)) {
  const auto parse = [flag, &duration, most](const std::string& text) {
    if (absl::ParseDuration(text, &duration) && duration > absl::ZeroDuration() &&
        duration <= most) {
      return;
    }
    throw CLI::ValidationError(flag, Quoted(text) + " is not a duration up to " +
                                         absl::FormatDuration(most) + ", such as 30s");
  };
  app.add_option_function<std::string>(flag, parse, help)
      ->type_name("TIME")
      ->default_str(absl::FormatDuration(duration));
}

// An empty value, as from a variable that is not set, must not turn a safeguard off.
CLI::Option* AddFile(CLI::App& app, const char* flag, std::string& path, const char* help) {
  return app.add_option(flag, path, help)->type_name("FILE")->check([](const std::string& text) {
    return text.empty() ? "the path is empty" : "";
  });
}

gid_t GroupOf(const std::string& name) {
  if (const group* found = getgrnam(name.c_str())) return found->gr_gid;
  if (gid_t id = 0; absl::SimpleAtoi(name, &id)) return id;
  throw CLI::ValidationError("--socket-group", "there is no group " + Quoted(name));
}

void AddAccessFlags(CLI::App& app, DaemonSettings& settings) {
  AccessSettings& access = settings.access;
  app.option_defaults()->group("Access");
  app.add_option_function<std::string>(
         "--socket-group",
         [&settings](const std::string& name) { settings.socket_group = GroupOf(name); },
         "Its members may use the Unix sockets, with the tune role")
      ->type_name("GROUP");
  auto* certificate = AddFile(app, "--tls-cert", access.tls.certificate,
                              "Serve TLS on every port with this PEM chain");
  AddFile(app, "--tls-key", access.tls.key, "Its private key")->needs(certificate);
  certificate->needs("--tls-key");
  AddFile(app, "--tls-client-ca", access.tls.client_authorities,
          "Clients need a certificate from one of these")
      ->needs(certificate);
  AddFile(app, "--tokens", access.tokens, "Calls on a port need a token: lines of NAME ROLE TOKEN");
  const auto set_role = [&access](const std::string& text) {
    if (!ParseRole(text))
      throw CLI::ValidationError("--certificate-role", "use read, tune or admin");
    access.certificate_role = *ParseRole(text);
  };
  app.add_option_function<std::string>("--certificate-role", set_role,
                                       "What a client's certificate allows, without --tokens")
      ->type_name("ROLE")
      ->default_str(RoleName(access.certificate_role));
  app.add_option(
         "--allow-source", access.source_senders,
         "Callers with the tune role that may send kernels, and so run code as honed's user")
      ->type_name("NAMES")
      ->delimiter(',')
      ->default_str("");
  app.add_flag("--insecure", settings.insecure,
               "Listen, or join a fleet, beyond this host without TLS or authentication");
}

void AddFleetFlags(CLI::App& app, FleetSettings& fleet) {
  app.option_defaults()->group("Fleet");
  auto* urls =
      app.add_option("--fleet", fleet.urls,
                     "Share jobs and choices through these NATS servers: nats://HOST:PORT,...")
          ->type_name("URLS")
          ->delimiter(',')
          ->default_str("");
  app.add_option("--fleet-name", fleet.name, "This node's name there. Default: the host's")
      ->type_name("NAME")
      ->needs(urls);
  auto* authorities =
      AddFile(app, "--fleet-ca", fleet.authorities, "Use TLS, and trust these PEM authorities")
          ->needs(urls);
  auto* certificate =
      AddFile(app, "--fleet-cert", fleet.certificate, "This node's PEM chain")->needs(authorities);
  certificate->needs(AddFile(app, "--fleet-key", fleet.key, "Its private key")->needs(certificate));
  AddFile(app, "--fleet-credentials", fleet.credentials, "A NATS .creds file")->needs(urls);
  AddFile(app, "--fleet-password", fleet.password, "One line: TOKEN, or USER:PASSWORD")
      ->needs(urls);
  AddDuration(app, "--fleet-patience", fleet.patience,
              "How long a node or the broker may be silent", absl::Hours(1));
}

void AddLimitFlags(CLI::App& app, Limits& limits) {
  app.option_defaults()->group("Limits");
  const auto add = [&app](const char* flag, int& limit, int least, int most, const char* help) {
    app.add_option(flag, limit, help)
        ->type_name("N")
        ->check(CLI::Range(least, most).description(""));
  };
  constexpr int kAny = 1'000'000'000;
  add("--max-request-mib", limits.request_mib, 1, 2047, "The size of a request");
  add("--max-problems", limits.problems, 1, kAny, "Problems in a request");
  add("--max-jobs", limits.jobs, 1, kAny, "Queued jobs");
  add("--max-jobs-per-caller", limits.jobs_per_caller, 1, kAny, "One caller's queued jobs");
  add("--max-streams-per-caller", limits.streams_per_caller, 1, kAny,
      "One caller's open tunes, benches, builds, uploads, imports, backups and restores");
  AddDuration(app, "--max-budget", limits.budget, "A request's budget, and a job's time",
              absl::Hours(24 * 365));
  add("--max-compile-mib", limits.compile_mib, 0, kAny, "A compiler's memory; 0 for no limit");
  add("--max-device-mib", limits.device_mib, 0, kAny, "A job's device memory; 0 for no limit");
  add("--max-store-mib", limits.store_mib, 1, kAny,
      "The database; old trials and builds make room");
}

void AddFlags(CLI::App& app, DaemonSettings& settings, std::string& log_level) {
  app.set_version_flag("--version", "honed " HONE_VERSION);
  AddSettingsFile(app);
  app.add_option(
         "--listen", settings.listen,
         "HOST:PORT or unix:PATH; repeat it for more. Default: honed.sock beside the database")
      ->type_name("ADDRESS");
  app.option_defaults()->always_capture_default();
  app.add_option("--metrics", settings.metrics, "Where to serve Prometheus, or none")
      ->type_name("HOST:PORT");
  app.add_option("--db", settings.database, "The database, made if absent")->type_name("FILE");
  app.add_option("--devices", settings.devices,
                 "all, or cpu, ordinals and UUIDs with commas between")
      ->type_name("LIST");
  app.add_option("--compile-workers", settings.compile_workers, "Compilers that run at once")
      ->type_name("N")
      ->check(CLI::Range(1, kMaxCompileWorkers).description(""));
  AddDuration(app, "--compile-timeout", settings.compile_timeout, "Deadline of one compile");
  AddDuration(app, "--trial-timeout", settings.trial_timeout,
              "Deadline of one trial; large problems get more");
  AddDuration(app, "--idle-timeout", settings.times.idle, "How long an idle worker stays");
  AddDuration(app, "--turn", settings.times.turn, "How long a job runs while another call waits");
  AddDuration(app, "--probe-interval", settings.times.probe, "Between probes of a failing device");
  app.add_flag("--no-yield", settings.no_yield, "Tune although other processes keep the GPU busy");
  app.add_option("--log-level", log_level, "debug, info, warning, error or off")
      ->type_name("LEVEL");
  app.add_flag("--exit-with-parent", settings.exit_with_parent,
               "Stop when the parent process does");
  // How `hone --local` reaches its private daemon, with no file that a kill would leave behind.
  app.add_option("--connection", settings.connection)->group("");
  // How a client starts the user's own daemon.
  AddDuration(app, "--on-demand", settings.on_demand, "");
  app.get_option("--on-demand")->group("");
  AddAccessFlags(app, settings);
  AddFleetFlags(app, settings.fleet);
  AddLimitFlags(app, settings.limits);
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

absl::Status SettleFleet(bool insecure, FleetSettings& fleet) {
  const bool is_known =
      !fleet.certificate.empty() || !fleet.credentials.empty() || !fleet.password.empty();
  for (std::string& url : fleet.urls) {
    if (absl::StrContains(url, '@'))
      return InvalidArgument(
          "--fleet: others can see a secret in a URL; put it in a file for --fleet-password");
    url = std::string(absl::StripSuffix(absl::StripAsciiWhitespace(url), "/"));
    const absl::Status malformed =
        InvalidArgument("--fleet: ", Quoted(url), " is no NATS server; write nats://HOST:PORT");
    absl::string_view host = url;
    const bool wants_tls = absl::ConsumePrefix(&host, "tls://");
    if ((!wants_tls && !absl::ConsumePrefix(&host, "nats://")) || SocketPath(host))
      return malformed;
    const std::string address = absl::StrCat(
        host, absl::StrContains(host, ':') && !absl::EndsWith(host, "]") ? "" : ":4222");
    if (!CheckAddress("", address, /*to_listen=*/false).ok()) return malformed;
    if (wants_tls && fleet.authorities.empty())
      return InvalidArgument(
          "--fleet: TLS needs the authorities to trust; name them with --fleet-ca");
    if (IsLocal(address) || (!fleet.authorities.empty() && is_known) || insecure) continue;
    return InvalidArgument(
        "--fleet: ", address,
        " is on another host; give --fleet-ca with --fleet-cert, --fleet-credentials or "
        "--fleet-password, or accept the risk with --insecure");
  }
  if (fleet.patience < absl::Seconds(2))
    return InvalidArgument("--fleet-patience: nodes cannot keep up with that; use 2s or more");
  if (std::array<char, 256> host{};
      fleet.name.empty() && gethostname(host.data(), host.size() - 1) == 0)
    fleet.name = host.data();
  if (fleet.name.size() > 255 || !std::ranges::all_of(fleet.name, absl::ascii_isgraph))
    return InvalidArgument("--fleet-name: ", Quoted(fleet.name),
                           " will not do; use up to 255 ASCII letters, digits and marks");
  return absl::OkStatus();
}

absl::Status SettleAddresses(DaemonSettings& settings) {
  if (settings.listen.empty() && !settings.connection) {
    settings.listen = {"unix:" + SocketBeside(settings.database).string()};
  }
  for (const std::string& address : settings.listen) {
    HONE_RETURN_IF_ERROR(CheckAddress("--listen", address, /*to_listen=*/true));
    const bool safe = !settings.access.tls.certificate.empty() && settings.access.authenticates();
    if (IsLocal(address) || safe || settings.insecure) continue;
    return InvalidArgument("--listen: other hosts can reach ", address,
                           "; give --tls-cert and --tls-key with --tokens or --tls-client-ca, or "
                           "accept the risk with --insecure");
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
  settings.fleet.turn = settings.times.turn;
  HONE_RETURN_IF_ERROR(SettleFleet(settings.insecure, settings.fleet));
  return settings;
}

}  // namespace hone
