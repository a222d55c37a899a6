#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/families/knob.h"
#include "server/search/surrogate.h"

namespace hone {

// A longer budget than the default says that smaller gains matter.
double PatienceOfBudget(double times_default);

// Decides what to try next, and when to stop. After the hints, it takes the config with the most
// expected gain for its cost, among the seeds and the neighbours of the fastest few. It knows no
// worker and no clock, so recorded timings can drive it. Any number of configs may be out at once,
// and return in any order.
class SearchPolicy {
 public:
  struct Space {
    std::vector<Estimate> hints;
    std::vector<Estimate> seeds;  // The best estimate first.
    Surrogate::KnobFinder find_knobs;
    std::function<std::vector<Estimate>(const Config&)> find_neighbours;
    std::function<bool(const Config&)> is_compiled = [](const Config&) { return false; };
    // As Family::Roughness().
    std::function<double(const std::string&)> roughness = [](const std::string&) { return 1.0; };
  };

  // With more `patience` than 1, smaller gains are worth a trial. With infinite, all configs are.
  SearchPolicy(Space space, double patience);

  // A trial of another problem. These come before all else.
  void Learn(const Estimate& tried, const Surrogate::Shift& shift, double time_us);

  // Never a config that it has given or been told of. Nothing if the rest are unlikely to pay,
  // which a later Record() may change.
  std::optional<Estimate> Next();

  // A config's time, or nothing if it failed. It need not have come from Next().
  void Record(const Estimate& tried, std::optional<double> time_us);

  // For a config that is out: whether it has kept its promise through the trials since.
  bool IsWorthTrying(const Config& config) const;

  // A config that is out will not be tried now. It may come again.
  void Withdraw(const Config& config);

  // Whether the configs that are out promise enough to wait for their compilers.
  bool IsWorthWaiting() const;

  // For a config that it gave or was told of: whether it needed no compiling, and has a poor
  // estimate.
  bool IsStopgap(const Estimate& tried) const;

 private:
  struct Option {
    Estimate estimate;
    Surrogate::Point point;
    double roughness;
    bool is_hint = false;
    bool has_neighbours = false;
    std::optional<bool> is_compiled;  // Asked when it first matters.
  };
  struct Tally {
    int verified = 0;
    int failed = 0;
  };

  size_t Admit(const Estimate& estimate);
  void Widen();
  std::optional<size_t> Pick();
  double LogTimeToBeat() const;
  double Gain(const Option& option, double log_time_to_beat) const;
  double Novelty(const Option& option) const;
  bool IsBroken(const std::string& family) const;

  Space space_;
  double patience_;
  Surrogate errors_;
  size_t admitted_hints_ = 0;
  size_t admitted_seeds_ = 0;
  std::deque<Option> options_;
  absl::flat_hash_map<std::string, size_t> by_text_;
  // An option that is in neither has been tried.
  std::set<size_t> open_;
  std::set<size_t> out_;
  std::multimap<double, size_t> by_time_;
  absl::flat_hash_map<std::string, Tally> tallies_;
};

}  // namespace hone
