// One call on chosen data, for cases whose right answer is known without the reference.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/rig/rig.h"

namespace hone::test {

struct HandCall {
  // An input's value at a row and column. One that is left out has a null address.
  std::map<std::string, std::function<double(int64_t, int64_t)>> inputs;
  double alpha = 1;
  double beta = 0;
  bool c_is_d = false;
  // Inputs given by their memory, in place of their values.
  std::map<std::string, std::vector<uint8_t>> raw;
};

inline auto All(double value) {
  return [value](int64_t, int64_t) { return value; };
}

// Each output's elements in the order of memory. Outputs and scratch start as NaN. The problem must
// be packed. Every batch of an input has the same values.
absl::StatusOr<std::map<std::string, std::vector<double>>> RunByHand(Rig& rig, const Case& each,
                                                                     const HandCall& hand);

}  // namespace hone::test
