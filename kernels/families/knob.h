// What a search learns of a family, whatever the subject.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "kernels/families/config.h"

namespace hone {

struct Knob {
  std::string name;
  std::string help;
  // Every value that some config can have. Empty if any whole number will do; the search then
  // leaves the knob alone.
  std::vector<std::string> values;
  // Its best value follows from the other knobs, so the search infers it again when they change.
  bool follows = false;
  // The share of the time that estimates typically miss when it changes, or when one of its numbers
  // doubles. The search tries more values of knobs that are more sensitive.
  double sensitivity = 0.05;
};

// What sets a vendor's library apart from hone's own kernels.
struct FamilyTraits {
  absl::string_view library;   // Such as "cuBLASLt". Empty for hone's own kernels.
  bool serves_ranges = true;   // Whether one config can run several M.
  bool only_baseline = false;  // It is timed for comparison, and never chosen.

  bool is_vendor() const { return !library.empty(); }
};

struct Estimate {
  Config config;
  double time_us = 0;
};

}  // namespace hone
