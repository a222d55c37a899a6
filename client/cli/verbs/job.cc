#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "client/cli/inputs.h"
#include "client/cli/interrupt.h"
#include "client/cli/output/figures.h"
#include "client/cli/output/progress.h"
#include "client/cli/output/results.h"
#include "client/cli/session.h"
#include "client/cli/verbs/verbs.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::cli {
namespace {

// What the daemon has said of one problem.
struct Answer {
  std::vector<Result> results;
  absl::Status status;
};

void AddResult(const Row& row, const v1::TuneResponse& response, Answer& answer) {
  if (response.has_choice()) answer.results.push_back(ResultOf(row, response.choice()));
}

void AddResult(const Row& row, const v1::BenchResponse& response, Answer& answer) {
  if (!response.has_result()) return;
  const v1::BenchResult& result = response.result();
  answer.results.push_back(ResultOf(row, result));
  // Spills are to be expected at the edges of a space.
  if (result.outcome() != v1::OUTCOME_VERIFIED && result.outcome() != v1::OUTCOME_SPILLED) {
    answer.status.Update(absl::AbortedError(
        absl::StrCat(result.config().text(), " failed its trial: ", Word(result.outcome()))));
  }
}

template <typename Response>
void Record(const std::vector<Row>& rows, const Response& response, Progress& progress,
            std::vector<Answer>& answers) {
  const int index = response.index();
  if (index < 0 || index >= std::ssize(rows)) return;
  if (response.has_progress()) return progress.Show(index, response.progress());
  Answer& answer = answers[index];
  if (response.has_failure()) {
    const v1::Failure& failure = response.failure();
    answer.results.push_back(ResultOf(rows[index], failure));
    answer.status = {static_cast<absl::StatusCode>(failure.code()), failure.message()};
  }
  AddResult(rows[index], response, answer);
  if (!answer.results.empty()) progress.Show(index, answer.results.back());
}

// The fastest config of each problem comes first, and stands for it in the summary.
void PrintAnswers(std::vector<Answer> answers, const Arguments& arguments) {
  std::vector<Result> all;
  std::vector<Result> fastest;
  for (Answer& answer : answers) {
    std::ranges::stable_sort(answer.results, {}, [](const Result& result) {
      return std::pair(!result.timed, result.time_us);
    });
    all.insert(all.end(), answer.results.begin(), answer.results.end());
    if (!answer.results.empty()) fastest.push_back(answer.results.front());
  }
  // A lone failure is told as the command's error.
  if (!arguments.json && all.size() == 1 && all.front().config.empty()) return;
  PrintResults(all, arguments.workload ? WorkloadSummary(fastest) : Summary(fastest),
               arguments.json);
  if (arguments.json && arguments.workload) std::cerr << TimeSaved(fastest);
}

absl::Status FirstFailure(const std::vector<Row>& rows, const std::vector<Answer>& answers) {
  absl::Status first;
  int failures = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    absl::Status status = answers[i].status;
    if (std::ranges::none_of(answers[i].results, &Result::timed)) {
      status.Update(absl::AbortedError("no config was verified"));
    }
    failures += status.ok() ? 0 : 1;
    first.Update(WithContext(status, ToString(rows[i].subject)));
  }
  if (failures <= 1) return first;
  return WithContext(first, absl::StrCat(failures, " of ", rows.size(), " problems failed, first"));
}

// Whatever ends the stream, the results that came before are printed.
template <typename Request, typename Response>
absl::Status AwaitJobs(const Arguments& arguments, const Session& session,
                       const std::vector<Row>& rows, Request request,
                       absl::Status (Connection::*stream)(
                           const Request&, const std::function<void(const Response&)>&)) {
  Connection& connection = session.connection();
  // The default device is then the CPU, which is hardly what was meant. A private daemon says so
  // itself.
  const bool may_be_default =
      arguments.device.empty() ||
      (arguments.device == "cpu" && std::getenv("CUDA_VISIBLE_DEVICES") != nullptr);
  if (may_be_default && !arguments.local) {
    const auto listed = connection.ListDevices(/*with_fleet=*/false);
    if (listed.ok() && !listed->gpu_fault().empty())
      std::cerr << "hone: " << OneLine(listed->gpu_fault()) << "\n";
  }
  if (arguments.kernel != nullptr) {
    HONE_ASSIGN_OR_RETURN(*request.mutable_problems(0)->mutable_kernel(),
                          connection.SendKernel(*arguments.kernel));
  }
  std::vector<Answer> answers(rows.size());
  absl::Status status;
  {
    Progress progress(static_cast<int>(rows.size()));
    const OnInterrupt cancel([&connection] { connection.Cancel(); });
    status = (connection.*stream)(
        request, [&](const Response& response) { Record(rows, response, progress, answers); });
  }
  if (WasInterrupted()) {
    session.AwaitCancelledJobs();
    status = absl::CancelledError("cancelled; finished trials are kept");
  }
  PrintAnswers(answers, arguments);
  return status.ok() ? FirstFailure(rows, answers) : status;
}

absl::StatusOr<std::vector<Row>> StaleRows(Connection& connection, const std::string& id) {
  HONE_ASSIGN_OR_RETURN(const std::vector<v1::Device> devices, connection.ListDevices());
  HONE_ASSIGN_OR_RETURN(const v1::Device device, FindDevice(devices, id));
  HONE_ASSIGN_OR_RETURN(const std::vector<v1::Choice> choices, connection.ListChoices(device.id()));
  std::vector<Row> rows;
  for (const v1::Choice& choice : choices) {
    if (!choice.stale() || choice.pinned() || choice.revoked()) continue;
    if (choice.problem().has_kernel()) {
      std::cerr << "hone: leaving out " << ProblemText(choice.problem()) << "; use --kernel\n";
      continue;
    }
    HONE_ASSIGN_OR_RETURN(rows.emplace_back().subject, KeyFromProto(choice.problem()));
  }
  return rows;
}

absl::Status TuneStale(const Arguments& arguments) {
  HONE_RETURN_IF_ERROR(CheckNoProblems(arguments, "--stale"));
  HONE_ASSIGN_OR_RETURN(v1::TuneRequest request, TuneRequestOf(arguments, {}));
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  HONE_ASSIGN_OR_RETURN(const auto rows, StaleRows(session.connection(), arguments.device));
  if (rows.empty()) {
    std::cerr << "Nothing to tune: every choice is fresh or pinned.\n";
    return absl::OkStatus();
  }
  for (const Row& row : rows) *request.add_problems() = ToProto(row.subject);
  return AwaitJobs(arguments, session, rows, request, &Connection::Tune);
}

}  // namespace

absl::Status Tune(const Arguments& arguments) {
  if (arguments.stale) return TuneStale(arguments);
  HONE_ASSIGN_OR_RETURN(const std::vector<Row> rows, RowsOf(arguments));
  HONE_ASSIGN_OR_RETURN(const v1::TuneRequest request, TuneRequestOf(arguments, rows));
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  return AwaitJobs(arguments, session, rows, request, &Connection::Tune);
}

absl::Status Bench(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const std::vector<Row> rows, RowsOf(arguments));
  HONE_ASSIGN_OR_RETURN(const v1::BenchRequest request, BenchRequestOf(arguments, rows));
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  return AwaitJobs(arguments, session, rows, request, &Connection::Bench);
}

}  // namespace hone::cli
