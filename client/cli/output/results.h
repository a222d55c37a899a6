// Times beside the baseline's: what tune, lookup, bench and list print.
#pragma once

#include <string>
#include <vector>

#include "client/cli/row.h"
#include "hone/v1/service.pb.h"

namespace hone::cli {

// One line of output.
struct Result {
  std::string json;
  std::string name;
  int64_t count = 1;
  std::vector<Use> uses;
  std::string problem;
  std::string config;
  std::string baseline_name;
  std::string device_class;
  // Why there is no time, or what to know of it.
  std::string note;
  // The figures mean nothing unless `timed`. A neighbour's are `borrowed`.
  bool timed = false;
  bool borrowed = false;
  bool is_product = true;  // Else its flops and bytes are not known.
  double flops = 0;
  double traffic_bytes = 0;
  double time_us = 0;
  double baseline_us = 0;
  double bare_us = 0;
  double speedup = 0;
  v1::Interval speedup_interval;
  v1::LowEdge low_edge;  // Of a range, whose other figures are those at its greatest M.
};

// `row` lends its name, count and uses.
Result ResultOf(const Row& row, const v1::Choice& choice);
Result ResultOf(const Row& row, const v1::BenchResult& bench);
Result ResultOf(const Row& row, const v1::Failure& failure);

// Names the device class in a column if there are several, or if other tables may have others.
std::string ResultTable(const std::vector<Result>& results, bool is_one_of_several = false);

// What goes under the table: the baseline and, for several problems, the geometric mean of the
// speed-ups. Then TimeSaved(), for a model or if there are counts. Takes one result for each
// problem. Empty if none was timed.
std::string Summary(const std::vector<Result>& results);

// The same, ending with TimeSaved() whatever the counts.
std::string WorkloadSummary(const std::vector<Result>& results);

// The time of one step beside the baseline's: for a model, a table by token count.
std::string TimeSaved(const std::vector<Result>& results);

// To standard output at once, as JSON or as a table.
void PrintChoices(const std::vector<v1::Choice>& page, bool is_one_of_several, bool json);

// To standard output, as JSON or as a table with `summary` below it.
void PrintResults(const std::vector<Result>& results, const std::string& summary, bool json);

}  // namespace hone::cli
