#include <algorithm>
#include <iostream>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "client/cli/inputs.h"
#include "client/cli/local_worker.h"
#include "client/cli/output/figures.h"
#include "client/cli/output/json.h"
#include "client/cli/output/results.h"
#include "client/cli/output/t4.h"
#include "client/cli/output/table.h"
#include "client/cli/session.h"
#include "client/cli/verbs/verbs.h"
#include "client/workloads/csv.h"
#include "kernels/runtime/choice/bundle.h"
#include "kernels/runtime/choice/choice_index.h"
#include "kernels/runtime/plan/call.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::cli {
namespace {

using Cells = std::vector<std::string>;

std::string UnlessZero(int64_t number, absl::string_view unit = "") {
  return number == 0 ? "" : absl::StrCat(WithCommas(number), unit);
}

std::string TimeOf(const v1::Trial& trial) {
  return trial.time_us() > 0 ? TimeText(trial.time_us()) : "";
}

// As JSON, or as the rows of `table`. `if_none` goes to standard error.
template <typename Message>
void PrintMessages(const Arguments& arguments, const std::vector<Message>& messages, Table table,
                   Cells (*cells_of)(const Message&), absl::string_view if_none) {
  if (arguments.json) {
    for (const Message& message : messages) std::cout << Json(message) << "\n";
  } else if (messages.empty()) {
    std::cerr << if_none << "\n";
  } else {
    for (const Message& message : messages) table.AddRow(cells_of(message));
    std::cout << table.ToString();
  }
}

Cells DeviceCells(const v1::Device& device) {
  const v1::Environment& environment = device.environment();
  return {device.node(),
          device.id(),
          device.name(),
          ClassText(device.device_class()),
          UnlessZero(environment.power_limit_w(), " W"),
          environment.driver(),
          environment.compiler(),
          environment.library(),
          device.uuid(),
          device.fault()};
}

Cells TrialCells(const v1::Trial& trial) {
  return {Word(trial.outcome()),
          TimeOf(trial),
          UnlessZero(trial.samples()),
          UnlessZero(trial.registers()),
          UnlessZero(trial.spill_bytes(), " B"),
          trial.config().text(),
          trial.reason()};
}

void PrintTrialsAsCsv(const std::vector<v1::Trial>& trials) {
  std::cout << "family,config,outcome,time_us,samples,registers,spill_bytes,reason\n";
  for (const v1::Trial& trial : trials) {
    std::cout << CsvLine({trial.config().family(), trial.config().text(), Word(trial.outcome()),
                          trial.time_us() > 0 ? absl::StrFormat("%.3f", trial.time_us()) : "",
                          absl::StrCat(trial.samples()), absl::StrCat(trial.registers()),
                          absl::StrCat(trial.spill_bytes()), trial.reason()});
  }
}

Cells JobCells(const v1::Job& job) {
  return {absl::StrCat(job.id()),
          job.device(),
          job.node(),
          job.caller().name(),
          ProblemText(job.problem()),
          Word(job.state()) + (job.background() ? " (background)" : ""),
          absl::StrFormat("%.1fs", job.elapsed_s()),
          WithCommas(job.trials()),
          TimeOf(job.best()),
          job.detail()};
}

void PrintJobs(const Arguments& arguments, const std::vector<v1::Job>& jobs) {
  const Table table({{"job", Align::kRight},
                     {"device"},
                     {"node"},
                     {"caller"},
                     {"problem"},
                     {"state"},
                     {"elapsed", Align::kRight},
                     {"trials", Align::kRight},
                     {"best", Align::kRight},
                     {"detail"}});
  PrintMessages(arguments, jobs, table, JobCells, "No jobs.");
}

absl::StatusOr<std::vector<v1::Choice>> AskDaemon(const Arguments& arguments,
                                                  const std::vector<Row>& rows) {
  if (arguments.tune_on_miss && arguments.local) {
    return InvalidArgument("--tune-on-miss needs a daemon that keeps running, not --local");
  }
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  return session.connection().Lookup(LookupRequestOf(arguments, rows));
}

// The class of the device that was named; else the bundle's only one; else the first device's.
absl::StatusOr<v1::DeviceClass> ClassToServe(const Arguments& arguments, const Bundle& bundle) {
  const auto is_other = [&bundle](const v1::Choice& each) {
    return KeyOf(each.device_class()) != KeyOf(bundle.choices.front().device_class());
  };
  if (arguments.device.empty() && !bundle.choices.empty() &&
      std::ranges::none_of(bundle.choices, is_other)) {
    return bundle.choices.front().device_class();
  }
  HONE_ASSIGN_OR_RETURN(const worker::ProbeReply probe, ProbeDevices());
  const std::vector<v1::Device> devices(probe.devices().begin(), probe.devices().end());
  HONE_ASSIGN_OR_RETURN(const v1::Device device, FindDevice(devices, arguments.device));
  return device.device_class();
}

absl::StatusOr<std::vector<v1::Choice>> LookInBundle(const Arguments& arguments,
                                                     const std::vector<Row>& rows) {
  if (arguments.tune_on_miss) return InvalidArgument("--tune-on-miss needs a daemon, not --bundle");
  HONE_ASSIGN_OR_RETURN(const Bundle bundle, ReadBundle(*arguments.bundle));
  HONE_ASSIGN_OR_RETURN(const v1::DeviceClass device_class, ClassToServe(arguments, bundle));
  ChoiceIndex index;
  AddToIndex(bundle, index);
  std::vector<v1::Choice> choices;
  choices.reserve(rows.size());
  for (const Row& row : rows) {
    choices.push_back(index.Find(device_class, row.subject, kPlanVersion));
  }
  return choices;
}

// What --tune-on-miss did for the problems that have no choice, with the first reason for a
// refusal.
std::string QueueNews(const std::vector<v1::Choice>& choices) {
  const auto is_refused = [](const v1::Choice& each) {
    return each.match() == v1::MATCH_NONE && !each.not_queued().empty();
  };
  const auto first = std::ranges::find_if(choices, is_refused);
  if (first == choices.end()) return "tuning is queued";
  if (choices.size() == 1) return "tuning is not queued: " + first->not_queued();
  return absl::StrCat("tuning is not queued for ",
                      WithCommas(std::ranges::count_if(choices, is_refused)), " of them, first ",
                      ProblemText(first->problem()), ": ", first->not_queued());
}

}  // namespace

absl::Status Devices(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  HONE_ASSIGN_OR_RETURN(const auto listed, session.connection().ListDevices(!arguments.own));
  const Table table({{"node"},
                     {"id"},
                     {"name"},
                     {"class"},
                     {"power", Align::kRight},
                     {"driver"},
                     {"compiler"},
                     {"baseline"},
                     {"uuid"},
                     {"set aside"}});
  PrintMessages(arguments, {listed.devices().begin(), listed.devices().end()}, table, DeviceCells,
                "No devices.");
  if (!listed.gpu_fault().empty()) std::cerr << "hone: " << OneLine(listed.gpu_fault()) << "\n";
  if (!listed.fleet_fault().empty())
    std::cerr << "The other nodes are missing: " << OneLine(listed.fleet_fault()) << ".\n";
  return absl::OkStatus();
}

absl::Status Lookup(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const std::vector<Row> rows, RowsOf(arguments));
  HONE_ASSIGN_OR_RETURN(const auto choices, arguments.bundle ? LookInBundle(arguments, rows)
                                                             : AskDaemon(arguments, rows));
  std::vector<Result> results;
  for (size_t i = 0; i < rows.size(); ++i) results.push_back(ResultOf(rows[i], choices[i]));
  const int64_t misses = std::ranges::count(choices, v1::MATCH_NONE, &v1::Choice::match);
  if (arguments.json || rows.size() > 1 || misses == 0) {
    PrintResults(results, Summary(results), arguments.json);
  }
  if (misses == 0) return absl::OkStatus();
  if (rows.size() == 1 && !choices[0].withdrawn().empty()) {
    return absl::NotFoundError(absl::StrCat("the choice for ", results[0].problem,
                                            " is withdrawn until it is renewed, since ",
                                            choices[0].withdrawn(), "; see `hone jobs`"));
  }
  return absl::NotFoundError(absl::StrCat(
      "no choice for ", rows.size() == 1 ? results[0].problem : Counted(misses, "problem"), "; ",
      arguments.tune_on_miss ? QueueNews(choices) : "`hone tune` makes one"));
}

absl::Status List(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  v1::ListChoicesRequest request;
  request.set_device(arguments.device);
  int64_t listed = 0;
  do {
    HONE_ASSIGN_OR_RETURN(const auto page, session.connection().PageOfChoices(request));
    request.set_page_token(page.next_page_token());
    if (listed > 0 && !arguments.json) std::cout << "\n";
    PrintChoices({page.choices().begin(), page.choices().end()},
                 listed > 0 || !request.page_token().empty(), arguments.json);
    listed += page.choices_size();
  } while (!request.page_token().empty());
  if (listed == 0 && !arguments.json) std::cerr << "No choices yet; `hone tune` makes them.\n";
  return absl::OkStatus();
}

absl::Status Trials(const Arguments& arguments) {
  if (arguments.csv + arguments.json + arguments.t4 > 1)
    return InvalidArgument("give either --csv, --json or --t4");
  HONE_ASSIGN_OR_RETURN(const SubjectKey problem, SubjectKeyOf(arguments));
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  HONE_ASSIGN_OR_RETURN(auto trials,
                        session.connection().ListTrials(ToProto(problem), arguments.device));
  if (arguments.t4) {
    std::cout << T4Of(trials) << "\n";
    return absl::OkStatus();
  }
  std::ranges::stable_sort(trials, {}, [](const v1::Trial& trial) {
    return std::pair(trial.outcome(), trial.time_us());
  });
  if (arguments.csv) {
    PrintTrialsAsCsv(trials);
    return absl::OkStatus();
  }
  const Table table({{"outcome"},
                     {"time", Align::kRight},
                     {"samples", Align::kRight},
                     {"registers", Align::kRight},
                     {"spills", Align::kRight},
                     {"config"},
                     {"reason"}});
  PrintMessages(arguments, trials, table, TrialCells,
                absl::StrCat("No trials of ", ToString(problem), ".",
                             problem.is_range() ? " `hone list` shows a range's pieces." : ""));
  return absl::OkStatus();
}

absl::Status Jobs(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  HONE_ASSIGN_OR_RETURN(const auto jobs, session.connection().ListJobs());
  PrintJobs(arguments, jobs);
  return absl::OkStatus();
}

absl::Status Cancel(const Arguments& arguments) {
  int64_t id = 0;
  if (!absl::SimpleAtoi(arguments.job, &id)) {
    return InvalidArgument(Quoted(arguments.job), " is not a job's id; `hone jobs` lists them");
  }
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  HONE_ASSIGN_OR_RETURN(const v1::Job job, session.connection().CancelJob(id));
  PrintJobs(arguments, {job});
  return absl::OkStatus();
}

}  // namespace hone::cli
