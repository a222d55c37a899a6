#include "client/cli/results.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/figures.h"
#include "client/cli/json.h"
#include "client/cli/table.h"

namespace hone::cli {
namespace {

void AddNote(Result& result, absl::string_view note) {
  absl::StrAppend(&result.note, result.note.empty() ? "" : ", ", note);
}

// For a Choice or a BenchResult, whose times were taken on `timed_problem`.
template <typename Message>
Result FromTimes(const WorkloadRow& row, Message message, const v1::Problem& timed_problem) {
  // Scripts find these even where there is no config.
  message.mutable_config();
  message.mutable_baseline();
  const Problem work = ProblemFromProto(timed_problem).value_or(Problem());
  Result result{.json = Json(message),
                .name = row.name,
                .count = row.count,
                .problem = ProblemText(message.problem()),
                .config = message.config().text(),
                .baseline_family = message.baseline().config().family(),
                .timed = message.time_us() > 0,
                .flops = Flops(work),
                .traffic_bytes = TrafficBytes(work),
                .time_us = message.time_us(),
                .baseline_us = message.baseline().time_us(),
                .bare_us = message.baseline().bare_time_us(),
                .speedup = message.speedup(),
                .speedup_interval = message.speedup_interval()};
  if (message.provisional()) AddNote(result, "provisional");
  return result;
}

bool HasSpeedup(const Result& result) { return result.timed && result.speedup > 0; }

std::string SpeedupText(const Result& result) {
  return absl::StrFormat("%s [%.2f, %.2f]", RatioText(result.speedup),
                         result.speedup_interval.low(), result.speedup_interval.high());
}

std::string WeightedTotal(const std::vector<Result>& results) {
  if (std::ranges::all_of(results, [](const Result& each) { return each.count == 1; })) return "";
  double time_us = 0;
  double baseline_us = 0;
  for (const Result& result : results) {
    time_us += result.count * result.time_us;
    baseline_us += result.count * result.baseline_us;
  }
  return absl::StrCat("Each run as often as its count, they take ", TimeText(time_us),
                      " in place of ", TimeText(baseline_us), ".\n");
}

}  // namespace

Result ResultOf(const WorkloadRow& row, const v1::Choice& choice) {
  const bool borrowed = choice.has_tuned_problem();
  Result result = FromTimes(row, choice, borrowed ? choice.tuned_problem() : choice.problem());
  result.borrowed = borrowed;
  result.device_class = ClassText(choice.device_class());
  if (choice.match() == v1::MATCH_NONE) AddNote(result, "no match");
  if (choice.stale()) AddNote(result, "stale");
  if (choice.sustained()) AddNote(result, "sustained");
  if (borrowed) {
    AddNote(result, absl::StrCat(Word(choice.match()), ": ", ProblemText(choice.tuned_problem())));
  }
  return result;
}

Result ResultOf(const WorkloadRow& row, const v1::BenchResult& bench) {
  Result result = FromTimes(row, bench, bench.problem());
  if (bench.outcome() != v1::OUTCOME_VERIFIED) {
    AddNote(result, absl::StrCat(Word(bench.outcome()), ": ", bench.reason()));
  }
  return result;
}

Result ResultOf(const WorkloadRow& row, const v1::Failure& failure) {
  return {.json = JsonObject({{"problem", Json(ToProto(row.problem))}, {"failure", Json(failure)}}),
          .name = row.name,
          .problem = ToString(row.problem),
          .note = failure.message()};
}

std::string ResultTable(const std::vector<Result>& results) {
  std::set<std::string> classes;
  for (const Result& result : results) classes.insert(result.device_class);
  classes.erase("");
  Table table({{"name"},
               {"problem"},
               {"device"},
               {"time", Align::kRight},
               {"TFLOP/s", Align::kRight},
               {"GB/s", Align::kRight},
               {"baseline", Align::kRight},
               {"speed-up [95%]", Align::kRight},
               {"bare GEMM", Align::kRight},
               {"config"},
               {"note"}});
  for (const Result& each : results) {
    const bool compared = HasSpeedup(each);
    table.AddRow({each.name, each.problem, classes.size() > 1 ? each.device_class : "",
                  each.timed ? TimeText(each.time_us) : "",
                  each.timed ? Figure(each.flops / each.time_us / 1e6) : "",
                  each.timed ? Figure(each.traffic_bytes / each.time_us / 1e3) : "",
                  compared ? TimeText(each.baseline_us) : "", compared ? SpeedupText(each) : "",
                  each.bare_us > 0 ? TimeText(each.bare_us) : "", each.config, each.note});
  }
  return table.ToString();
}

std::string Summary(const std::vector<Result>& results) {
  std::set<std::string> baselines;
  std::vector<Result> measured;
  double log_sum = 0;
  for (const Result& result : results) {
    if (!HasSpeedup(result)) continue;
    baselines.insert(result.baseline_family);
    if (result.borrowed) continue;
    measured.push_back(result);
    log_sum += std::log(result.speedup);
  }
  if (baselines.empty()) return "";
  const std::string baseline = absl::StrCat("Baseline: ", absl::StrJoin(baselines, ", "), ".");
  if (measured.size() < 2) return baseline + "\n";
  const double mean = std::exp(log_sum / static_cast<double>(measured.size()));
  return absl::StrFormat("%s Geometric mean of the speed-up over %s: %.3fx.\n%s", baseline,
                         Counted(std::ssize(measured), "problem"), mean, WeightedTotal(measured));
}

void PrintResults(const std::vector<Result>& results, const std::string& summary, bool json) {
  if (json) {
    for (const Result& result : results) std::cout << result.json << "\n";
  } else if (!results.empty()) {
    std::cout << ResultTable(results) << (summary.empty() ? "" : "\n") << summary;
  }
}

}  // namespace hone::cli
