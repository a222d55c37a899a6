#include "client/cli/report/charts.h"

#include <algorithm>
#include <map>
#include <set>

#include "client/cli/output/figures.h"
#include "client/cli/report/html.h"
#include "client/cli/report/plot.h"

namespace hone::cli::report {
namespace {

constexpr int kColours = 4;
constexpr size_t kMaxLabelledMarks = 30;
constexpr size_t kMaxPanels = 24;
constexpr size_t kMaxNameBytes = 60;

// One timing, as a chart shows it.
struct Mark {
  const Entry* entry;
  const Timing* timing;

  double m() const { return timing->m; }
  double intensity() const { return timing->flops / timing->traffic_bytes; }
  double tflops() const { return timing->flops / timing->time_us / 1e6; }
  double baseline_tflops() const { return timing->flops / timing->baseline_us / 1e6; }
  double best_tflops() const { return std::max(tflops(), baseline_tflops()); }
};
using Marks = std::vector<Mark>;

// Rows that share a range are marked once. Empty problems have no place on a logarithmic axis.
Marks MarksOf(const std::vector<Entry>& entries) {
  Marks marks;
  std::set<std::string> seen;
  for (const Entry& entry : entries) {
    if (!entry.measured() || !seen.insert(ProblemText(entry.tuned())).second) continue;
    for (const Timing& timing : entry.timings) {
      if (timing.flops > 0) marks.push_back({&entry, &timing});
    }
  }
  return marks;
}

std::string Tooltip(const Mark& mark, absl::string_view figure) {
  const v1::Problem& tuned = mark.entry->tuned();
  return absl::StrCat("#", mark.entry->number, " ", Escaped(mark.entry->name, kMaxNameBytes), " ",
                      mark.timing->m, "x", tuned.n(), "x", tuned.k(), ": ", figure);
}

std::string Key(absl::string_view style, absl::string_view text) {
  return Element(absl::StrCat("span class=", style), text);
}

// Numbers the marks, if they are few.
void LabelMarks(Plot& plot, const Marks& marks, Point (*point_of)(const Mark&)) {
  if (marks.size() > kMaxLabelledMarks) return;
  for (const Mark& mark : marks) plot.Label(point_of(mark), absl::StrCat("#", mark.entry->number));
}

Plot RooflineFrame(const Marks& marks) {
  std::vector<double> intensities;
  std::vector<double> rates;
  for (const Mark& mark : marks) {
    intensities.push_back(mark.intensity());
    rates.insert(rates.end(), {mark.tflops(), mark.baseline_tflops()});
  }
  return {Axis::Decimal("FLOP for each byte that must move", intensities, 14),
          Axis::Decimal("TFLOP/s", rates, 12), 1040, 420};
}

// In TB/s. Zero if every problem was timed with its operands in the cache.
double BestBandwidth(const Marks& marks) {
  double best = 0;
  for (const Mark& mark : marks) {
    if (mark.entry->tuned().cache() == "warm") continue;
    best = std::max(best, mark.best_tflops() / mark.intensity());
  }
  return best;
}

// Draws the marks of one input type under their flat roof, whose height it returns.
double DrawRates(Plot& plot, const Marks& marks, double bandwidth, const std::string& colour) {
  double roof = 0;
  for (const Mark& mark : marks) {
    const Point baseline = {mark.intensity(), mark.baseline_tflops()};
    const Point chosen = {mark.intensity(), mark.tflops()};
    plot.Line({baseline, chosen}, colour + " thin");
    plot.Dot(baseline, colour + " hollow",
             Tooltip(mark, "baseline, " + Figure(baseline.y) + " TFLOP/s"));
    plot.Dot(chosen, colour, Tooltip(mark, Figure(chosen.y) + " TFLOP/s"));
    roof = std::max(roof, mark.best_tflops());
  }
  const double ridge = bandwidth > 0 ? roof / bandwidth : 0;
  plot.Line({{std::clamp(ridge, plot.x().low, plot.x().high), roof}, {plot.x().high, roof}},
            colour + " roof");
  return roof;
}

void DrawSlopingRoof(Plot& plot, double bandwidth, double highest_roof) {
  const double from = std::max(plot.x().low, plot.y().low / bandwidth);
  const double to = std::min(plot.x().high, highest_roof / bandwidth);
  plot.Line({{from, from * bandwidth}, {to, to * bandwidth}}, "faint roof");
}

std::string WinnerColour(const Mark& mark) { return mark.entry->vendor_won() ? "c1" : "c0"; }

Point SpeedupPoint(const Mark& mark) { return {mark.m(), mark.timing->speedup}; }

// Of a chart of speed-ups.
struct Frame {
  int width;
  int height;
  int max_x_ticks;
  int max_y_ticks;
  const char* y_title;
};
constexpr Frame kOverview = {1040, 300, 16, 8, "speed-up"};
constexpr Frame kPanel = {336, 180, 5, 5, ""};

Plot SpeedupPlot(const Marks& marks, const Frame& frame) {
  std::vector<double> ms;
  std::vector<double> speedups;
  for (const Mark& mark : marks) {
    ms.push_back(mark.m());
    speedups.push_back(mark.timing->speedup);
  }
  Plot plot(Axis::Binary("M", ms, frame.max_x_ticks),
            Axis::Ratios(frame.y_title, speedups, frame.max_y_ticks), frame.width, frame.height);
  plot.Line({{plot.x().low, 1}, {plot.x().high, 1}}, "level");
  for (const Mark& mark : marks) {
    plot.Dot(SpeedupPoint(mark), WinnerColour(mark),
             Tooltip(mark, RatioText(mark.timing->speedup)));
  }
  return plot;
}

// The problem's text after its M: "4096x14336 --dtype f16".
std::string SeriesKey(const Mark& mark) {
  const std::string text = ProblemText(mark.entry->tuned());
  return text.substr(text.find('x') + 1);
}

// The sets of marks that differ in M alone, if they have more than one M, in the table's order.
std::vector<Marks> SeriesOf(const Marks& marks) {
  std::vector<Marks> series;
  std::map<std::string, size_t> places;
  for (const Mark& mark : marks) {
    const auto [place, is_new] = places.emplace(SeriesKey(mark), series.size());
    if (is_new) series.emplace_back();
    series[place->second].push_back(mark);
  }
  for (Marks& each : series) std::ranges::stable_sort(each, {}, &Mark::m);
  std::erase_if(series, [](const Marks& each) { return each.front().m() == each.back().m(); });
  return series;
}

std::string Panel(const Marks& series) {
  Plot plot = SpeedupPlot(series, kPanel);
  std::vector<Point> curve;
  for (const Mark& mark : series) {
    curve.push_back(SpeedupPoint(mark));
    const Mark greatest = {mark.entry, &mark.entry->timings.back()};
    if (mark.timing == greatest.timing) continue;
    plot.Line({SpeedupPoint(mark), SpeedupPoint(greatest)}, WinnerColour(mark) + " thick");
  }
  plot.Line(curve, "faint");
  const std::string& name = series.front().entry->name;
  const bool share_name =
      std::ranges::all_of(series, [&name](const Mark& mark) { return mark.entry->name == name; });
  return Element("figure",
                 Element("figcaption", Element("b", Escaped(share_name ? name : "", kMaxNameBytes)),
                         " ", Element("code", "NxK = ", Escaped(SeriesKey(series.front()), 160))),
                 plot.Svg("Speed-up against M for one N and K"));
}

std::string Panels(const std::vector<Marks>& series) {
  if (series.empty()) return Note("No problem was tuned at more than one M, so there is no curve.");
  std::string panels;
  for (size_t i = 0; i < std::min(series.size(), kMaxPanels); ++i) panels += Panel(series[i]);
  const std::string limit = absl::StrCat(" These are the first ", kMaxPanels, " of ", series.size(),
                                         ", in the table's order.");
  return Note(
             "Below, each panel holds problems that differ in M alone, on a scale of its own. A "
             "thick line is one kernel for a range of M, timed at its two ends.",
             series.size() > kMaxPanels ? limit : "") +
         Element("div class=panels", panels);
}

}  // namespace

std::string Roofline(const std::vector<Entry>& entries) {
  const Marks marks = MarksOf(entries);
  if (marks.empty()) return Nothing("No problem has a rate to show.");
  std::map<std::string, Marks> by_type;
  for (const Mark& mark : marks) by_type[mark.entry->tuned().a_dtype()].push_back(mark);

  Plot plot = RooflineFrame(marks);
  const double bandwidth = BestBandwidth(marks);
  double highest_roof = 0;
  std::string legend = Element("span", "● choice") + Element("span", "○ baseline");
  for (int index = 0; const auto& [type, of_type] : by_type) {
    const std::string colour = absl::StrCat("c", index++ % kColours);
    const double roof = DrawRates(plot, of_type, bandwidth, colour);
    highest_roof = std::max(highest_roof, roof);
    legend += Key(colour, absl::StrCat("╌ best ", Escaped(type), ": ", Figure(roof), " TFLOP/s"));
  }
  if (bandwidth > 0) {
    DrawSlopingRoof(plot, bandwidth, highest_roof);
    legend += Element("span class=note", "╱ best traffic: ", Figure(bandwidth * 1e3), " GB/s");
  }
  LabelMarks(plot, marks, [](const Mark& mark) { return Point{mark.intensity(), mark.tflops()}; });
  return Note(
             "The dashed roofs are the best rates measured among these problems, not the device's "
             "limits, which may be much higher. Traffic counts each input read once and each "
             "output written once; problems timed with a warm cache do not set its roof.") +
         Element("figure", Element("figcaption class=legend", legend), plot.Svg("Roofline"));
}

std::string SpeedupAgainstM(const std::vector<Entry>& entries) {
  const Marks marks = MarksOf(entries);
  if (marks.empty()) return Nothing("No problem has a speed-up to show.");
  Plot plot = SpeedupPlot(marks, kOverview);
  std::string legend = Key("c0", "● hone's own kernel");
  if (std::ranges::any_of(marks, [](const Mark& mark) { return mark.entry->vendor_won(); })) {
    legend += Key("c1", "● cuBLASLt's");
  }
  LabelMarks(plot, marks, SpeedupPoint);
  return Note("Above the line at 1x, the choice is faster than its baseline.") +
         Element("figure", Element("figcaption class=legend", legend),
                 plot.Svg("Speed-up against M for every problem")) +
         Panels(SeriesOf(marks));
}

}  // namespace hone::cli::report
