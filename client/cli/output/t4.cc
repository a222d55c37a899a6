#include "client/cli/output/t4.h"

#include <utility>

#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "client/cli/output/json.h"

namespace hone::cli {
namespace {

const char* InvalidityOf(v1::Outcome outcome) {
  switch (outcome) {
    case v1::OUTCOME_VERIFIED:
      return "correct";
    case v1::OUTCOME_COMPILE_FAILED:
    case v1::OUTCOME_SPILLED:
      return "compile";
    case v1::OUTCOME_WRONG:
    case v1::OUTCOME_REVOKED:
      return "correctness";
    case v1::OUTCOME_TIMED_OUT:
      return "timeout";
    default:
      return "runtime";
  }
}

// From the text itself, since parsing a config loses the case of its names.
JsonValue ConfigurationOf(absl::string_view text) {
  JsonValue values = JsonValue::object();
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits(':', 1));
  for (const absl::string_view knob : absl::StrSplit(parts.second, ',', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> sides = absl::StrSplit(knob, absl::MaxSplits('=', 1));
    const JsonValue number = JsonValue::parse(sides.second, nullptr, /*allow_exceptions=*/false);
    values[sides.first] = number.is_number() ? number : JsonValue(sides.second);
  }
  return values;
}

JsonValue ResultOf(const v1::Trial& trial) {
  const bool is_right = trial.outcome() == v1::OUTCOME_VERIFIED;
  const double time_ms = trial.time_us() / 1000;
  JsonValue result = {
      {"timestamp", absl::FormatTime(absl::FromUnixMillis(trial.unix_ms()), absl::UTCTimeZone())},
      {"configuration", ConfigurationOf(trial.config().text())},
      {"times", JsonValue::object()},
      {"invalidity", InvalidityOf(trial.outcome())},
      {"correctness", is_right ? 1 : 0},
      {"objectives", {"time"}},
      {"measurements", JsonValue::array()}};
  if (!is_right) return result;
  result["times"]["runtimes"] = {time_ms};
  result["measurements"].push_back({{"name", "time"}, {"value", time_ms}, {"unit", "ms"}});
  return result;
}

}  // namespace

std::string T4Of(const std::vector<v1::Trial>& trials) {
  JsonValue results = JsonValue::array();
  for (const v1::Trial& trial : trials) results.push_back(ResultOf(trial));
  return JsonLine({{"schema_version", "1.0.0"},
                   {"metadata", {{"timeunit", "milliseconds"}}},
                   {"results", std::move(results)}});
}

}  // namespace hone::cli
