#include "client/cli/output/results.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/output/figures.h"
#include "client/cli/output/json.h"
#include "client/cli/output/table.h"
#include "client/workloads/step.h"

namespace hone::cli {
namespace {

void AddNote(Result& result, absl::string_view note) {
  absl::StrAppend(&result.note, result.note.empty() ? "" : ", ", note);
}

template <typename Message>
std::string JsonOf(Message message) {
  // Scripts find these even where there is no config.
  message.mutable_config();
  message.mutable_baseline();
  return Json(message);
}

// For a Choice or a BenchResult, whose times were taken on `timed_problem`.
template <typename Message>
Result FromTimes(const Row& row, const Message& message, const v1::Problem& timed_problem) {
  const Problem work = ProblemFromProto(timed_problem).value_or(Problem());
  Result result{.name = row.name,
                .count = row.count,
                .uses = row.uses,
                .problem = ProblemText(message.problem()),
                .config = message.config().text(),
                .baseline_name = timed_problem.has_kernel() ? message.baseline().config().text()
                                                            : message.baseline().config().family(),
                .timed = message.time_us() > 0,
                .is_product = !timed_problem.has_kernel(),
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

bool IsMeasured(const Result& result) { return HasSpeedup(result) && !result.borrowed; }

std::string SpeedupText(double speedup, const v1::Interval& interval) {
  if (speedup <= 0) return "";
  return absl::StrFormat("%s [%.2f, %.2f]", RatioText(speedup), interval.low(), interval.high());
}

std::string SavedText(const StepTime& step) {
  const double saved_us = step.baseline_us - step.time_us;
  return absl::StrCat(saved_us < 0 ? "-" : "", TimeText(std::abs(saved_us)));
}

std::string StepTable(const std::vector<StepTime>& steps) {
  Table table({{"tokens", Align::kRight},
               {"time", Align::kRight},
               {"baseline", Align::kRight},
               {"saved", Align::kRight},
               {"speed-up", Align::kRight}});
  for (const StepTime& step : steps) {
    table.AddRow({WithCommas(step.tokens), TimeText(step.time_us), TimeText(step.baseline_us),
                  SavedText(step), RatioText(step.baseline_us / step.time_us)});
  }
  return "Time saved per step in the products above, with each part in its fastest form:\n" +
         table.ToString();
}

std::string BaselineAndMean(const std::vector<Result>& results) {
  std::set<std::string> baselines;
  int64_t measured = 0;
  double log_sum = 0;
  for (const Result& result : results) {
    if (HasSpeedup(result)) baselines.insert(result.baseline_name);
    if (!IsMeasured(result)) continue;
    ++measured;
    log_sum += std::log(result.speedup);
  }
  if (baselines.empty()) return "";
  const std::string baseline = absl::StrCat("Baseline: ", absl::StrJoin(baselines, ", "), ".");
  if (measured < 2) return baseline + "\n";
  return absl::StrFormat("%s Geometric mean of the speed-up over %s: %.3fx.\n", baseline,
                         Counted(measured, "problem"),
                         std::exp(log_sum / static_cast<double>(measured)));
}

// All but the JSON, which takes the longest to make.
Result TableRowOf(const Row& row, const v1::Choice& choice) {
  const bool inexact = choice.has_tuned_problem();
  Result result = FromTimes(row, choice, inexact ? choice.tuned_problem() : choice.problem());
  const bool timed_at_this_m =
      choice.match() == v1::MATCH_RANGE && choice.tuned_problem().m() == choice.problem().m();
  result.borrowed = inexact && !timed_at_this_m;
  result.low_edge = choice.low_edge();
  result.device_class = ClassText(choice.device_class());
  if (choice.match() == v1::MATCH_NONE) AddNote(result, "no match");
  if (choice.stale()) AddNote(result, "stale");
  if (!choice.withdrawn().empty()) AddNote(result, "withdrawn: " + choice.withdrawn());
  if (choice.sustained()) AddNote(result, "sustained");
  if (choice.pinned()) AddNote(result, "pinned");
  if (!choice.node().empty()) AddNote(result, "tuned on " + choice.node());
  if (choice.has_energy()) AddNote(result, EnergyText(choice.energy()));
  if (inexact) {
    AddNote(result, absl::StrCat(Word(choice.match()), ": ", ProblemText(choice.tuned_problem())));
  }
  if (!choice.not_queued().empty()) AddNote(result, "not queued: " + choice.not_queued());
  return result;
}

}  // namespace

Result ResultOf(const Row& row, const v1::Choice& choice) {
  Result result = TableRowOf(row, choice);
  result.json = JsonOf(choice);
  return result;
}

Result ResultOf(const Row& row, const v1::BenchResult& bench) {
  Result result = FromTimes(row, bench, bench.problem());
  result.json = JsonOf(bench);
  if (bench.outcome() != v1::OUTCOME_VERIFIED) {
    AddNote(result, absl::StrCat(Word(bench.outcome()), ": ", bench.reason()));
  }
  return result;
}

Result ResultOf(const Row& row, const v1::Failure& failure) {
  return {
      .json = JsonLine({{"problem", ValueOf(ToProto(row.subject))}, {"failure", ValueOf(failure)}}),
      .name = row.name,
      .problem = ToString(row.subject),
      .note = failure.message()};
}

std::string ResultTable(const std::vector<Result>& results, bool is_one_of_several) {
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
               {"at the low edge", Align::kRight},
               {"bare GEMM", Align::kRight},
               {"config"},
               {"note"}});
  for (const Result& each : results) {
    const bool compared = HasSpeedup(each);
    const bool has_rates = each.timed && each.is_product;
    table.AddRow({each.name, each.problem,
                  classes.size() > 1 || is_one_of_several ? each.device_class : "",
                  each.timed ? TimeText(each.time_us) : "",
                  has_rates ? Figure(each.flops / each.time_us / 1e6) : "",
                  has_rates ? Figure(each.traffic_bytes / each.time_us / 1e3) : "",
                  compared ? TimeText(each.baseline_us) : "",
                  compared ? SpeedupText(each.speedup, each.speedup_interval) : "",
                  SpeedupText(each.low_edge.speedup(), each.low_edge.speedup_interval()),
                  each.bare_us > 0 ? TimeText(each.bare_us) : "", each.config, each.note});
  }
  return table.ToString();
}

std::string Summary(const std::vector<Result>& results) {
  const auto runs_once = [](const Result& each) { return each.count == 1 && each.uses.empty(); };
  return std::ranges::all_of(results, runs_once) ? BaselineAndMean(results)
                                                 : WorkloadSummary(results);
}

std::string WorkloadSummary(const std::vector<Result>& results) {
  return BaselineAndMean(results) + TimeSaved(results);
}

std::string TimeSaved(const std::vector<Result>& results) {
  std::vector<TimedRow> rows;
  for (const Result& each : results) {
    if (IsMeasured(each)) rows.push_back({each.count, each.uses, each.time_us, each.baseline_us});
  }
  const std::vector<StepTime> steps = StepTimes(rows);
  if (steps.empty()) return "";
  const StepTime& step = steps.front();
  if (step.tokens > 0) return StepTable(steps);
  return absl::StrCat("Time saved, with each run as often as its count: ", SavedText(step), " (",
                      TimeText(step.time_us), " in place of ", TimeText(step.baseline_us), ").\n");
}

void PrintChoices(const std::vector<v1::Choice>& page, bool is_one_of_several, bool json) {
  std::vector<Result> results;
  for (const v1::Choice& choice : page) {
    if (json) {
      std::cout << JsonOf(choice) << "\n";
    } else {
      results.push_back(TableRowOf({}, choice));
    }
  }
  if (!results.empty()) std::cout << ResultTable(results, is_one_of_several);
  std::cout.flush();
}

void PrintResults(const std::vector<Result>& results, const std::string& summary, bool json) {
  if (json) {
    for (const Result& result : results) std::cout << result.json << "\n";
  } else if (!results.empty()) {
    std::cout << ResultTable(results) << (summary.empty() ? "" : "\n") << summary;
  }
}

}  // namespace hone::cli
