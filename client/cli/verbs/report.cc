#include <algorithm>
#include <filesystem>
#include <iostream>
#include <set>
#include <utility>

#include "client/cli/inputs.h"
#include "client/cli/output/figures.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output_file.h"
#include "client/cli/report/page.h"
#include "client/cli/session.h"
#include "client/cli/verbs/verbs.h"
#include "support/files.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::cli {
namespace {

using report::Contents;
using report::Entry;
using report::Timing;

constexpr int64_t kMaxProblems = 1000;
constexpr int64_t kMaxTrials = 200'000;

absl::Status CheckArguments(const Arguments& arguments) {
  if (!NamesRows(arguments) && (!ModelOptionsOf(arguments).empty() || !arguments.fields.empty())) {
    return InvalidArgument("a model's and a problem's flags need --workload FILE");
  }
  return CheckOutput(arguments);
}

// One for each row, or without rows, for each of the device's choices. They have no timings yet.
absl::StatusOr<std::vector<Entry>> FetchEntries(Connection& connection, const Arguments& arguments,
                                                const std::vector<Row>& rows,
                                                const v1::Device& device) {
  HONE_ASSIGN_OR_RETURN(std::vector<v1::Choice> choices,
                        NamesRows(arguments) ? connection.Lookup(LookupRequestOf(arguments, rows))
                                             : connection.ListChoices(device.id()));
  std::vector<Entry> entries(choices.size());
  for (size_t i = 0; i < choices.size(); ++i) entries[i].choice = std::move(choices[i]);
  for (size_t i = 0; i < rows.size(); ++i) {
    entries[i].name = rows[i].name;
    entries[i].count = rows[i].count;
    entries[i].uses = rows[i].uses;
  }
  return entries;
}

void KeepLongestRunning(Contents& contents) {
  std::vector<Entry>& entries = contents.entries;
  if (std::ssize(entries) <= kMaxProblems) return;
  contents.omissions.push_back(absl::StrCat(
      "Of ", Counted(std::ssize(entries), "problem"), ", this report covers only the ",
      WithCommas(kMaxProblems), " that take the most time; give --workload to pick others."));
  std::ranges::nth_element(entries, entries.begin() + kMaxProblems, {}, [](const Entry& entry) {
    return -entry.count * entry.choice.time_us();
  });
  entries.resize(kMaxProblems);
}

// `times` is a Choice or its LowEdge.
template <typename Times>
void AddTiming(Entry& entry, int32_t m, const Times& times, double baseline_us) {
  if (times.time_us() <= 0 || baseline_us <= 0 || times.speedup() <= 0) return;
  const Problem work = WithM(ProblemFromProto(entry.tuned()).value_or(Problem()), m);
  entry.timings.push_back(Timing{.m = m,
                                 .flops = Flops(work),
                                 .traffic_bytes = TrafficBytes(work),
                                 .time_us = times.time_us(),
                                 .baseline_us = baseline_us,
                                 .speedup = times.speedup(),
                                 .speedup_interval = times.speedup_interval()});
}

// Gives the entries their timings, and numbers them from the greatest saving down.
void Rank(std::vector<Entry>& entries) {
  for (Entry& entry : entries) {
    const v1::Choice& choice = entry.choice;
    AddTiming(entry, entry.tuned().min_m(), choice.low_edge(),
              choice.low_edge().baseline_time_us());
    AddTiming(entry, entry.tuned().m(), choice, choice.baseline().time_us());
  }
  std::ranges::stable_sort(entries, {}, [](const Entry& entry) {
    return std::pair(!entry.measured(), -entry.saved_us());
  });
  for (int number = 0; Entry & entry : entries) entry.number = ++number;
}

// The config that hone chose among its own kernels for this very problem or range, if any.
std::string OwnWinner(const Entry& entry) {
  if (entry.borrowed()) return "";
  return (entry.vendor_won() ? entry.choice.alternative().config() : entry.choice.config()).text();
}

absl::Status TallyTrials(Connection& connection, Contents& contents) {
  std::set<std::string> seen;
  for (const Entry& entry : contents.entries) {
    // A problem without a choice of its own may have trials that say why.
    const v1::Problem& problem = entry.borrowed() ? entry.choice.problem() : entry.tuned();
    const std::string text = ProblemText(problem);
    if (!seen.insert(text).second) continue;
    if (contents.tally.trials() >= kMaxTrials) {
      contents.omissions.push_back(absl::StrCat(
          "Knobs and failures cover only the ", Counted(contents.tally.trials(), "trial"),
          " of the table's first ", Counted(entry.number - 1, "problem"), "."));
      break;
    }
    HONE_ASSIGN_OR_RETURN(const auto trials, connection.ListTrials(problem, contents.device.id()));
    contents.tally.Add(text, OwnWinner(entry), trials);
  }
  return absl::OkStatus();
}

absl::StatusOr<Contents> Gather(const Arguments& arguments) {
  Contents contents;
  std::vector<Row> rows;
  if (NamesRows(arguments)) {
    HONE_ASSIGN_OR_RETURN(rows, RowsOf(arguments));
    contents.workload =
        std::filesystem::path(arguments.workload.value_or(arguments.kernel_file.value_or("")))
            .filename();
  }
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  Connection& connection = session.connection();
  HONE_ASSIGN_OR_RETURN(const auto devices, connection.ListDevices());
  HONE_ASSIGN_OR_RETURN(contents.device, FindDevice(devices, arguments.device));
  HONE_ASSIGN_OR_RETURN(contents.entries,
                        FetchEntries(connection, arguments, rows, contents.device));
  KeepLongestRunning(contents);
  Rank(contents.entries);
  HONE_RETURN_IF_ERROR(TallyTrials(connection, contents));
  return contents;
}

}  // namespace

absl::Status Report(const Arguments& arguments) {
  HONE_RETURN_IF_ERROR(CheckArguments(arguments));
  HONE_ASSIGN_OR_RETURN(const Contents contents, Gather(arguments));
  HONE_RETURN_IF_ERROR(WriteFile(arguments.output, report::Page(contents)));
  for (const std::string& omission : contents.omissions) std::cerr << "hone: " << omission << "\n";
  const int64_t problems = std::ssize(contents.entries);
  PrintEither(
      arguments.json,
      {{"file", arguments.output}, {"problems", problems}, {"trials", contents.tally.trials()}},
      "Wrote a report on ", Counted(problems, "problem"), " and ",
      Counted(contents.tally.trials(), "trial"), " to ", OneLine(arguments.output));
  return absl::OkStatus();
}

}  // namespace hone::cli
