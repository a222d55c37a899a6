#include "client/cli/report/page.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "client/cli/output/figures.h"
#include "client/cli/report/charts.h"
#include "client/cli/report/html.h"
#include "client/cli/report/plot.h"
#include "client/cli/report/style.h"
#include "client/workloads/step.h"

namespace hone::cli::report {
namespace {

using Entries = std::vector<Entry>;

constexpr int kUnfoldedRows = 20;
constexpr size_t kMaxNameBytes = 120;

// A word beside a problem, and its meaning.
struct Badge {
  const char* word;
  bool (*applies)(const Entry&);
  const char* meaning;
  bool is_caveat = false;  // Then the headline mentions it too.
};

bool HasStandIn(const Entry& entry) {
  return entry.measured() && !TraitsOf(entry.choice.baseline().config().family()).is_vendor();
}

constexpr Badge kBadges[] = {
    {"no choice", [](const Entry& entry) { return entry.choice.match() == v1::MATCH_NONE; },
     "Nothing stored can run it. It is left out of the totals and the charts."},
    {"borrowed", [](const Entry& entry) { return entry.borrowed(); },
     "It runs a neighbour's kernel and was never timed. It is left out of the totals and the "
     "charts."},
    {"range", [](const Entry& entry) { return entry.tuned().min_m() > 0; },
     "One kernel serves a range of M, and was timed at its two ends. The times are those of the "
     "nearer end, or for the range as a whole, of its greatest M."},
    {"stale", [](const Entry& entry) { return entry.choice.stale(); },
     "The environment has changed since it was timed. It still runs, but may not be the fastest.",
     true},
    {"provisional", [](const Entry& entry) { return entry.choice.provisional(); },
     "Throttling or another user of the device disturbed its timing.", true},
    {"stand-in", HasStandIn,
     "The vendor has no such kernel, so the baseline is hone's own config with the best estimate, "
     "or the reference or default config of a user's kernel.",
     true},
    {"overlap", [](const Entry& entry) { return entry.choice.problem().overlap() == "on"; },
     "Its kernel may start while the one before it ends, so the comparison is not like for like.",
     true},
    {"sustained", [](const Entry& entry) { return entry.choice.sustained(); },
     "It was timed alone at the power cap, not interleaved with idle gaps."},
    {"energy", [](const Entry& entry) { return entry.choice.has_energy(); },
     "It was chosen for the fewest joules, so it may be slower than the fastest config.", true},
    {"pinned", [](const Entry& entry) { return entry.choice.pinned(); },
     "No search and no import replaces it."},
};

std::string Signed(double time_us) {
  return (time_us < 0 ? "−" : "") + TimeText(std::abs(time_us));
}

std::string BaselineName(const Entry& entry) {
  if (HasStandIn(entry)) return "a stand-in";
  const FamilyTraits traits = TraitsOf(entry.choice.baseline().config().family());
  return absl::StrCat(traits.library, traits.only_baseline ? "" : "'s first pick");
}

// Sums over the entries that were measured.
struct Totals {
  int64_t problems = 0;
  int64_t vendor_wins = 0;
  int64_t clear_gains = 0;
  double log_speedup = 0;
  std::vector<TimedRow> rows;
  std::map<std::string, int64_t> baselines;  // How many problems have each.
  std::string never_served;                  // A library that is only ever a baseline.
};

Totals TotalsOf(const Entries& entries) {
  Totals totals;
  for (const Entry& entry : entries) {
    if (!entry.measured()) continue;
    const Timing& timing = entry.nearest();
    ++totals.problems;
    totals.vendor_wins += entry.vendor_won();
    totals.clear_gains += timing.speedup_interval.low() > 1;
    totals.log_speedup += std::log(timing.speedup);
    totals.rows.push_back({entry.count, entry.uses, timing.time_us, timing.baseline_us});
    ++totals.baselines[BaselineName(entry)];
    if (TraitsOf(entry.choice.baseline().config().family()).only_baseline)
      totals.never_served = BaselineName(entry);
  }
  return totals;
}

std::string BaselinesText(const Totals& totals) {
  if (totals.baselines.size() == 1) return totals.baselines.begin()->first;
  std::vector<std::string> names;
  for (const auto& [name, problems] : totals.baselines) {
    names.push_back(absl::StrCat(name, " (in&nbsp;", problems, ")"));
  }
  return absl::StrJoin(names, " or ");
}

template <typename... Parts>
std::string Card(absl::string_view figure, const Parts&... meaning) {
  return Element("div", Element("b", figure), Element("small", meaning...));
}

// For a model, of its longest step.
std::string SavingCard(const Totals& totals, const Contents& contents) {
  const std::vector<StepTime> steps = StepTimes(totals.rows);
  if (steps.empty()) return "";
  const StepTime& step = steps.back();
  const double saved_us = step.baseline_us - step.time_us;
  std::string how = absl::StrCat(", with each problem run ",
                                 contents.workload.empty() ? "once." : "as often as its count.");
  if (step.tokens > 0) {
    how = absl::StrCat(", in a step of ", Counted(step.tokens, "token"),
                       " with each part in its fastest form.");
  }
  return Card(TimeText(std::abs(saved_us)) + (saved_us < 0 ? " lost" : " saved"),
              TimeText(step.time_us), " in place of ", TimeText(step.baseline_us), how);
}

std::string Cards(const Contents& contents) {
  const Totals totals = TotalsOf(contents.entries);
  if (totals.problems == 0) {
    return Nothing(contents.entries.empty()
                       ? "This device has no choices yet. <code>hone tune</code> makes them."
                       : "None of these problems has been tuned on this device. "
                         "<code>hone tune</code> does that.");
  }
  const double mean = std::exp(totals.log_speedup / static_cast<double>(totals.problems));
  const std::string speedup =
      Card(absl::StrFormat("%.3fx", mean), "the speed of ", BaselinesText(totals),
           ": the geometric mean over ", Counted(totals.problems, "problem"), ", of which ",
           WithCommas(totals.clear_gains), " gained more than the noise.");
  const std::string saving = SavingCard(totals, contents);
  const std::string winners = Card(
      absl::StrCat(WithCommas(totals.problems - totals.vendor_wins), " of ",
                   WithCommas(totals.problems)),
      "winners are kernels that hone compiled.",
      totals.vendor_wins == 0 ? "" : " The rest are cuBLASLt's.",
      totals.never_served.empty() ? ""
                                  : " " + totals.never_served + " is timed, but never served.");
  return Element("div class=cards", speedup, saving, winners);
}

// The days on which the choices were made.
std::string Dates(const Entries& entries) {
  std::set<std::string> days;
  for (const Entry& entry : entries) {
    if (!entry.measured()) continue;
    const absl::Time made = absl::FromUnixMillis(entry.choice.unix_ms());
    days.insert(absl::FormatTime("%Y-%m-%d", made, absl::UTCTimeZone()));
  }
  if (days.empty()) return "";
  return *days.begin() + (days.size() > 1 ? " to " + *days.rbegin() : "");
}

std::string Facts(const Contents& contents) {
  const v1::Environment& environment = contents.device.environment();
  const int power_w = environment.power_limit_w();
  const std::pair<const char*, std::string> facts[] = {
      {"Device class", ClassText(contents.device.device_class())},
      {"Power limit", power_w > 0 ? absl::StrCat(power_w, " W") : ""},
      {"Driver", environment.driver()},
      {"Compiler", environment.compiler()},
      {"Baseline's library", environment.library()},
      {"Tuned", Dates(contents.entries)}};
  std::string list;
  for (const auto& [name, value] : facts) {
    if (!value.empty()) list += Element("dt", name) + Element("dd", Escaped(value));
  }
  return Element("dl", list);
}

// How many entries have each badge, and what it means.
std::string BadgeList(const Entries& entries) {
  std::string list;
  for (const Badge& badge : kBadges) {
    const int64_t count = std::ranges::count_if(entries, badge.applies);
    if (count == 0) continue;
    list += Element("dt", Element("mark", badge.word), " ", Counted(count, "problem")) +
            Element("dd", badge.meaning);
  }
  return list.empty() ? "" : Element("dl class=badges", list);
}

std::string ProblemCell(const Entry& entry) {
  const v1::Choice& choice = entry.choice;
  std::string cell = Element("b", Escaped(entry.name, kMaxNameBytes)) + " " +
                     Element("code class=problem", Escaped(ProblemText(choice.problem())));
  for (const Badge& badge : kBadges) {
    if (badge.applies(entry)) cell += " " + Element("mark", badge.word);
  }
  if (entry.borrowed()) {
    cell += Element("small", "kernel of ", Escaped(ProblemText(entry.tuned())));
  } else if (entry.measured() && entry.tuned().min_m() > 0) {
    cell += Element("small", "timed at M = ", entry.nearest().m, ", of ", entry.tuned().min_m(),
                    "..", entry.tuned().m());
  }
  if (entry.measured() && choice.has_energy())
    cell += Element("small", EnergyText(choice.energy()));
  if (choice.match() == v1::MATCH_NONE) return cell;
  return cell + Element("div", Folded(Escaped(choice.config().family()) + " config",
                                      ConfigCode(choice.config().text())));
}

std::string SavingRow(const Entry& entry, double min_us, double max_us) {
  std::vector<std::string> cells = {absl::StrCat(entry.number), ProblemCell(entry),
                                    WithCommas(entry.count)};
  if (!entry.measured()) {
    cells.insert(cells.end(), {"–", "–", "–", "–", ""});
    return Row("td", cells);
  }
  const Timing& timing = entry.nearest();
  const double low = timing.speedup_interval.low();
  const double high = timing.speedup_interval.high();
  const char* colour = entry.saved_us() < 0 ? "loss" : "c0";
  cells.insert(
      cells.end(),
      {TimeText(timing.baseline_us), TimeText(timing.time_us),
       RatioText(timing.speedup) + Element("small", absl::StrFormat("%.2f–%.2f", low, high)),
       Element("b", Signed(entry.saved_us())),
       Bar(entry.saved_us(), min_us, max_us, low <= 1 && high >= 1 ? "faint" : colour)});
  return Row("td", cells);
}

std::string Savings(const Entries& entries) {
  const double min_us = std::min(0.0, std::ranges::min(entries, {}, &Entry::saved_us).saved_us());
  const double max_us = std::max(0.0, std::ranges::max(entries, {}, &Entry::saved_us).saved_us());
  std::string first_rows;
  std::string other_rows;
  for (const Entry& entry : entries) {
    (entry.number <= kUnfoldedRows ? first_rows : other_rows) += SavingRow(entry, min_us, max_us);
  }
  const std::vector<std::string> headings = {"#",      "problem and config", "count", "baseline",
                                             "choice", "speed-up",           "saved", ""};
  const std::string table =
      Note(
          "The saving is the count times the difference between the two times. A speed-up is the "
          "median over pairs of samples, with its 95% interval; where that holds 1, the bar is "
          "grey.") +
      TableOf("savings", headings, first_rows);
  if (other_rows.empty()) return table;
  const auto slower = std::ranges::count_if(entries, [](const Entry& entry) {
    return entry.number > kUnfoldedRows && entry.saved_us() < 0;
  });
  return table + Folded(Counted(std::ssize(entries) - kUnfoldedRows, "more problem") +
                            (slower > 0 ? ", " + WithCommas(slower) + " with time lost" : ""),
                        TableOf("savings", headings, other_rows));
}

std::string Section(absl::string_view id, absl::string_view title, absl::string_view content) {
  return Element(absl::StrCat("section id=", id), Element("h2", title), content) + "\n";
}

std::string Sections(const Contents& contents) {
  const Entries& entries = contents.entries;
  if (entries.empty()) return "";
  return absl::StrCat(
      Section("savings", "Time saved per problem", Savings(entries) + BadgeList(entries)),
      Section("roofline", "Roofline", Roofline(entries)),
      Section("speedup", "Speed-up against M", SpeedupAgainstM(entries)),
      Section("knobs", "What each knob was worth", contents.tally.KnobWorths()),
      Section("failures", "Why trials failed", contents.tally.Failures()));
}

// What the headline's figures leave out, and what in them deserves doubt.
std::string Warnings(const Contents& contents) {
  const Entries& entries = contents.entries;
  std::vector<std::string> warnings = contents.omissions;
  const int64_t untimed = std::ssize(entries) - std::ranges::count_if(entries, &Entry::measured);
  if (untimed > 0 && untimed < std::ssize(entries)) {
    warnings.push_back(absl::StrCat("These figures leave out ", WithCommas(untimed), " of ",
                                    Counted(std::ssize(entries), "problem"),
                                    ", not yet tuned on this device."));
  }
  std::vector<std::string> caveats;
  for (const Badge& badge : kBadges) {
    const int64_t count = std::ranges::count_if(entries, [&badge](const Entry& entry) {
      return badge.is_caveat && entry.measured() && badge.applies(entry);
    });
    if (count > 0) caveats.push_back(WithCommas(count) + " marked " + Element("mark", badge.word));
  }
  if (!caveats.empty()) {
    warnings.push_back("The figures include " + absl::StrJoin(caveats, ", ") +
                       ": see below the table.");
  }
  return warnings.empty() ? "" : Element("p class=warning", absl::StrJoin(warnings, "<br>"));
}

}  // namespace

std::string Page(const Contents& contents) {
  const std::string title =
      absl::StrCat(contents.workload.empty() ? "Tuned kernels" : Escaped(contents.workload), " on ",
                   Escaped(contents.device.name()));
  const std::string head =
      Element("head", "<meta charset=utf-8>",
              "<meta name=viewport content=\"width=device-width, initial-scale=1\">",
              "<meta http-equiv=Content-Security-Policy "
              "content=\"default-src 'none'; style-src 'unsafe-inline'\">",
              Element("title", "hone: ", title), Element("style", kStyle));
  const std::string header =
      Element("header", Note("hone " HONE_VERSION " report"), Element("h1", title), Cards(contents),
              Warnings(contents), Facts(contents));
  return absl::StrCat("<!doctype html>\n",
                      Element("html lang=en", head, Element("body", header, Sections(contents))),
                      "\n");
}

}  // namespace hone::cli::report
