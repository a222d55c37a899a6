#include "client/python/tune.h"

#include <atomic>
#include <chrono>
#include <future>
#include <mutex>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "client/lib/entry.h"
#include "client/lib/own_daemon.h"
#include "client/python/exit_gate.h"
#include "kernels/runtime/choice/ranges.h"
#include "support/status.h"

namespace hone::python {
namespace {

// Returns the position of each problem's last piece. Weights, if any, come in as counts of calls.
absl::StatusOr<std::vector<int>> SplitAndWeigh(v1::TuneRequest& request) {
  const v1::TuneRequest whole = request;
  request.clear_problems();
  request.clear_weights();
  std::vector<int> lasts;
  for (int i = 0; i < whole.problems_size(); ++i) {
    v1::Problem piece = whole.problems(i);
    HONE_ASSIGN_OR_RETURN(const Problem problem, ProblemFromProto(piece));
    for (const MRange& range :
         problem.is_range()
             ? SplitRange({problem.min_m, problem.m()}, problem.is_grouped() && !problem.is_moe())
             : std::vector<MRange>{{0, problem.m()}}) {
      piece.set_min_m(static_cast<int32_t>(range.least));
      piece.set_m(static_cast<int32_t>(range.most));
      *request.add_problems() = piece;
      if (!whole.weights().empty())
        request.add_weights(whole.weights(i) * RooflineUs(WithM(problem, range.most)));
    }
    lasts.push_back(request.problems_size() - 1);
  }
  return lasts;
}

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Tuner& tuner, int device,
                                                    v1::TuneRequest& request) {
  HONE_ASSIGN_OR_RETURN(const client::LocalDevice local, client::LocalDevice::Of(device));
  HONE_ASSIGN_OR_RETURN(const Credentials credentials, ReadCredentials({}));
  absl::StatusOr<std::unique_ptr<Connection>> opened =
      tuner.server.empty() ? OpenOrStartDaemon(tuner.honed, credentials)
                           : Connection::Open(tuner.server, credentials);
  // So that a caller can tell a daemon that cannot start from a problem that cannot be tuned.
  if (tuner.server.empty() && absl::IsFailedPrecondition(opened.status()))
    return absl::UnavailableError(opened.status().message());
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<Connection> connection, std::move(opened));
  HONE_ASSIGN_OR_RETURN(*request.mutable_device(), client::DaemonsIdOf(local, *connection));
  return connection;
}

// Why jobs wait, from the thread that reads the stream to the one that has the GIL.
class Waits {
 public:
  void Add(const std::string& reason) {
    const std::lock_guard lock(mutex_);
    if (seen_.insert(reason).second) untold_.push_back(reason);
  }
  std::vector<std::string> Take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(untold_, {});
  }

 private:
  std::mutex mutex_;
  std::set<std::string> seen_;
  std::vector<std::string> untold_;
};

// Python handles signals only while it runs, so the stream is read by another thread.
absl::Status Await(std::future<absl::Status> stream, Connection& connection,
                   absl::FunctionRef<void()> tell) {
  const auto has_ended = [&stream] {
    return stream.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
  };
  absl::Cleanup cancel = [&connection] { connection.Cancel(); };
  while (!WithoutGil(has_ended)) {
    if (IsExiting()) PyErr_SetNone(PyExc_SystemExit);
    if (PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0) throw nb::python_error();
    tell();
  }
  std::move(cancel).Cancel();
  return stream.get();
}

std::vector<client::Choice> AwaitChoices(Connection& connection, const v1::TuneRequest& request,
                                         nb::handle progress) {
  std::vector<client::Choice> pieces(request.problems_size());
  absl::Status failure;
  Waits waits;
  std::atomic<int> done = 0;
  const auto tell = [&] {
    for (const std::string& reason : waits.Take()) Warn("tuning waits: " + reason);
    if (!progress.is_none()) progress(done.load(), request.problems_size());
  };
  const auto on_response = [&](const v1::TuneResponse& response) {
    const int index = response.index();
    if (index < 0 || index >= request.problems_size()) return;
    if (!response.has_progress()) ++done;
    if (response.has_choice()) {
      pieces[index] = client::SummaryOf(response.choice(), request.problems(index).m());
    } else if (response.progress().state() == v1::JOB_STATE_WAITING) {
      waits.Add(response.progress().detail());
    } else if (response.has_failure()) {
      failure.Update(WithContext(
          {static_cast<absl::StatusCode>(response.failure().code()), response.failure().message()},
          ToString(*KeyFromProto(request.problems(index)))));
    }
  };
  Check(Await(std::async(std::launch::async, [&] { return connection.Tune(request, on_response); }),
              connection, tell));
  Check(failure);
  return pieces;
}

}  // namespace

std::vector<client::Choice> Tune(const Tuner& tuner, int device, v1::TuneRequest request,
                                 nb::handle progress) {
  const std::vector<int> lasts = Checked(SplitAndWeigh(request));
  const std::unique_ptr<Connection> connection =
      Checked(WithoutGil([&] { return Connect(tuner, device, request); }));
  const std::vector<client::Choice> pieces = AwaitChoices(*connection, request, progress);
  std::vector<client::Choice> choices;
  choices.reserve(lasts.size());
  for (const int last : lasts) choices.push_back(pieces[last]);
  return choices;
}

void TuneKernel(const Tuner& tuner, int device, const user::Kernel& kernel, v1::TuneRequest request,
                nb::handle progress) {
  const std::unique_ptr<Connection> connection =
      Checked(WithoutGil([&] { return Connect(tuner, device, request); }));
  *request.mutable_problems(0)->mutable_kernel() =
      Checked(WithoutGil([&] { return connection->SendKernel(kernel); }));
  AwaitChoices(*connection, request, progress);
}

}  // namespace hone::python
