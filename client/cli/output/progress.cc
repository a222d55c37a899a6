#include "client/cli/output/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/output/figures.h"
#include "support/text.h"

namespace hone::cli {
namespace {

constexpr absl::string_view kClearBelow = "\r\033[J";
constexpr absl::string_view kUpOneLine = "\r\033[A";
constexpr int kBarWidth = 16;

bool ErrorsGoToTerminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && kind != nullptr && absl::string_view(kind) != "dumb";
}

// A line that wrapped would throw off the cursor.
std::string FitToTerminal(absl::string_view text) {
  winsize size = {};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return OneLine(text.substr(0, (size.ws_col == 0 ? 80 : size.ws_col) - 1));
}

std::string Bar(double fraction) {
  const int filled = static_cast<int>(std::clamp(fraction, 0.0, 1.0) * kBarWidth);
  return absl::StrCat("[", std::string(filled, '='), std::string(kBarWidth - filled, ' '), "]");
}

std::string Activity(const v1::Job& job) {
  if (job.state() < v1::JOB_STATE_SEARCHING) {
    return absl::StrCat(Word(job.state()), job.detail().empty() ? "" : ": ", job.detail());
  }
  return absl::StrFormat("%s%.1fs  %s  %s",
                         job.budget_s() > 0 ? Bar(job.elapsed_s() / job.budget_s()) + " " : "",
                         job.elapsed_s(), Counted(job.trials(), "trial"), Word(job.state()));
}

std::string TimeAndConfig(double time_us, double speedup, const std::string& config) {
  return absl::StrCat(TimeText(time_us), speedup > 0 ? "  " + RatioText(speedup) : "", "  ",
                      config);
}

std::string BestSoFar(const v1::Job& job) {
  const v1::Trial& best = job.best();
  if (best.time_us() <= 0) return "";
  return "  best " + TimeAndConfig(best.time_us(), job.baseline_time_us() / best.time_us(),
                                   best.config().text());
}

}  // namespace

Progress::Progress(int problems) : problems_(problems), terminal_(ErrorsGoToTerminal()) {}

Progress::~Progress() {
  if (terminal_) std::cerr << kClearBelow;
}

void Progress::Show(int index, const v1::Job& job) {
  // A workload's later jobs are queued behind the one to watch.
  const bool queued = job.state() == v1::JOB_STATE_QUEUED;
  if (queued && started_) return;
  started_ = true;
  const std::string line =
      Heading(queued ? 1 : TurnOf(index), ProblemText(job.problem())) + Activity(job);
  if (terminal_) {
    std::cerr << absl::StrCat(kClearBelow, FitToTerminal(line), "\n", FitToTerminal(BestSoFar(job)),
                              kUpOneLine);
  } else if (job.state() == v1::JOB_STATE_WAITING && line != last_wait_) {
    std::cerr << OneLine(line) + "\n";
    last_wait_ = line;
  }
}

void Progress::Show(int index, const Result& result) {
  const int turn = TurnOf(index);
  if (terminal_ || problems_ == 1) return;
  const std::string outcome =
      result.timed ? TimeAndConfig(result.time_us, result.speedup, result.config) : result.note;
  std::cerr << OneLine(Heading(turn, result.problem) + outcome) + "\n";
}

int Progress::TurnOf(int index) {
  return turns_.try_emplace(index, static_cast<int>(turns_.size()) + 1).first->second;
}

std::string Progress::Heading(int turn, const std::string& problem) const {
  return absl::StrCat(problems_ == 1 ? "" : absl::StrCat(turn, "/", problems_, "  "), problem,
                      "  ");
}

}  // namespace hone::cli
