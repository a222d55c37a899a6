#include "client/cli/output/figures.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "kernels/problem/subject_key.h"
#include "support/text.h"

namespace hone::cli {
namespace {

std::string WithoutPrefix(absl::string_view name, absl::string_view prefix) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(absl::StripPrefix(name, prefix)), {{"_", " "}});
}

}  // namespace

std::string Figure(double value) {
  if (value == 0 || value >= 100) return WithCommas(std::llround(value));
  return absl::StrFormat("%.*f", 2 - static_cast<int>(std::floor(std::log10(value))), value);
}

std::string TimeText(double time_us) {
  if (time_us >= 1000) return Figure(time_us) + " us";
  return absl::StrFormat("%.*f us", time_us < 100 ? 2 : 1, time_us);
}

std::string RatioText(double ratio) { return absl::StrFormat("%.2fx", ratio); }

std::string EnergyText(const v1::Energy& energy) {
  const auto text = [](const v1::EnergyUse& use) {
    return absl::StrCat(Figure(1e3 * use.joules()), " mJ [",
                        Figure(1e3 * use.joules_interval().low()), ", ",
                        Figure(1e3 * use.joules_interval().high()), "]");
  };
  return absl::StrCat(text(energy.thriftiest()), " a call; the fastest ", text(energy.fastest()),
                      "; the baseline ", text(energy.baseline()));
}

std::string ProblemText(const v1::Problem& problem) {
  const absl::StatusOr<SubjectKey> known = KeyFromProto(problem);
  // A newer daemon may hold problems that this program cannot state.
  return known.ok() ? ToString(*known) : problem.ShortDebugString();
}

std::string ClassText(const v1::DeviceClass& device_class) {
  const int memory_gib = device_class.memory_gib();
  return absl::StrCat(device_class.arch(), ", ",
                      Counted(device_class.cores(), memory_gib > 0 ? "SM" : "core"),
                      memory_gib > 0 ? absl::StrCat(", ", memory_gib, " GiB") : "");
}

std::string Word(v1::Outcome outcome) {
  return WithoutPrefix(v1::Outcome_Name(outcome), "OUTCOME_");
}

std::string Word(v1::JobState state) {
  return WithoutPrefix(v1::JobState_Name(state), "JOB_STATE_");
}

std::string Word(v1::Match match) { return WithoutPrefix(v1::Match_Name(match), "MATCH_"); }

}  // namespace hone::cli
