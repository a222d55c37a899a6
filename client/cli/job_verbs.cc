#include <algorithm>
#include <utility>

#include "client/cli/figures.h"
#include "client/cli/inputs.h"
#include "client/cli/interrupt.h"
#include "client/cli/progress.h"
#include "client/cli/results.h"
#include "client/cli/session.h"
#include "client/cli/verbs.h"
#include "support/status.h"

namespace hone::cli {
namespace {

// What the daemon has said of one problem.
struct Answer {
  std::vector<Result> results;
  absl::Status status;
};

void AddResult(const WorkloadRow& row, const v1::TuneResponse& response, Answer& answer) {
  if (response.has_choice()) answer.results.push_back(ResultOf(row, response.choice()));
}

void AddResult(const WorkloadRow& row, const v1::BenchResponse& response, Answer& answer) {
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
void Record(const std::vector<WorkloadRow>& rows, const Response& response, Progress& progress,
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
void PrintAnswers(std::vector<Answer> answers, bool json) {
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
  if (!json && all.size() == 1 && all.front().config.empty()) return;
  PrintResults(all, Summary(fastest), json);
}

absl::Status FirstFailure(const std::vector<WorkloadRow>& rows,
                          const std::vector<Answer>& answers) {
  absl::Status first;
  int failures = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    absl::Status status = answers[i].status;
    if (std::ranges::none_of(answers[i].results, &Result::timed)) {
      status.Update(absl::AbortedError("no config was verified"));
    }
    failures += status.ok() ? 0 : 1;
    first.Update(WithContext(status, ToString(rows[i].problem)));
  }
  if (failures <= 1) return first;
  return WithContext(first, absl::StrCat(failures, " of ", rows.size(), " problems failed, first"));
}

// Whatever ends the stream, the results that came before are printed.
template <typename Request, typename Response>
absl::Status AwaitJobs(const Arguments& arguments, const std::vector<WorkloadRow>& rows,
                       const Request& request,
                       absl::Status (Connection::*stream)(
                           const Request&, const std::function<void(const Response&)>&)) {
  HONE_ASSIGN_OR_RETURN(const Session session, Session::Open(arguments));
  Connection& connection = session.connection();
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
  PrintAnswers(answers, arguments.json);
  return status.ok() ? FirstFailure(rows, answers) : status;
}

}  // namespace

absl::Status Tune(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const std::vector<WorkloadRow> rows, RowsOf(arguments));
  HONE_ASSIGN_OR_RETURN(const v1::TuneRequest request, TuneRequestOf(arguments, rows));
  return AwaitJobs(arguments, rows, request, &Connection::Tune);
}

absl::Status Bench(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const std::vector<WorkloadRow> rows, RowsOf(arguments));
  HONE_ASSIGN_OR_RETURN(const v1::BenchRequest request, BenchRequestOf(arguments, rows));
  return AwaitJobs(arguments, rows, request, &Connection::Bench);
}

}  // namespace hone::cli
