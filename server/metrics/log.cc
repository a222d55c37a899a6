#include "server/metrics/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <memory>

namespace hone {
namespace {

spdlog::level::level_enum SpdlogLevel(LogLevel level) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                  spdlog::level::err, spdlog::level::off};
  return kLevels.at(static_cast<size_t>(level));
}

// Never destroyed, since gRPC's threads may log while the process exits.
spdlog::logger& Logger() {
  static auto* const logger =
      new spdlog::logger("honed", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return *logger;
}

}  // namespace

void SetLogLevel(LogLevel least) { Logger().set_level(SpdlogLevel(least)); }

void WriteLog(LogLevel level, absl::string_view line) {
  Logger().log(SpdlogLevel(level), spdlog::string_view_t(line.data(), line.size()));
}

}  // namespace hone
