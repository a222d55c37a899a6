// Configs that are close to a given one, for any family.
#pragma once

#include <string>
#include <vector>

#include "kernels/families/family.h"

namespace hone {

class Neighbourhood {
 public:
  // The arguments must outlive it, and the family must accept the problem.
  Neighbourhood(const Family& family, const Problem& problem, const Target& target)
      : family_(family),
        problem_(problem),
        target_(target),
        knobs_(family.Knobs(problem, target)) {}

  const std::vector<Knob>& knobs() const { return knobs_; }

  // Around a complete config: for each number of each knob, the next legal one up and down; and
  // each other word.
  std::vector<Config> Steps(const Config& config) const;

  // What to change so that `config`, which breaks `rule`, becomes legal: "stages=4". Empty if no
  // change of a single knob will do.
  std::string Repair(const Config& config, absl::string_view rule) const;

 private:
  absl::StatusOr<Config> Moved(Config config, const Knob& knob, const std::string& value) const;
  void AddSteps(const Config& config, const Knob& knob, std::vector<Config>& steps) const;
  std::string RepairBy(const Config& config, const Knob& knob) const;

  const Family& family_;
  const Problem& problem_;
  const Target& target_;
  std::vector<Knob> knobs_;
};

}  // namespace hone
