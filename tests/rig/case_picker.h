// Picks few cases that together use every value of every knob, and most pairs of values.
#pragma once

#include <string>
#include <vector>

#include "tests/rig/rig.h"

namespace hone::test {

struct PickedCases {
  std::vector<Case> cases;
  std::vector<std::string> unused_values;  // Such as "stages=16".
};

// The factors are the knobs, each number of a tile, the layout, the types, the batch and the
// alignment. Pairs take a factor with many values as a few ranges, unless the sweep is `wide`. Each
// shape spans several tiles, ends inside one, and takes a pipeline round more than once.
PickedCases PickCases(const Family& family, const Target& target, bool wide, unsigned seed);

// One random case of that kind, with an epilogue.
Case PickCase(const Family& family, const Target& target, const std::string& epilogue,
              unsigned seed);

}  // namespace hone::test
