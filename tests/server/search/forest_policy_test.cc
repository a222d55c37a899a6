#include "server/search/forest_policy.h"

#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "kernels/families/common/knob_values.h"

namespace hone {
namespace {

// Four knobs of 1, 2, 4 and so on up to 128: 4,096 configs, of which `seeds` are known at first.
ForestPolicy::Space Powers(size_t seeds, uint32_t seed) {
  ForestPolicy::Space space;
  Space lists = {.family = "powers"};
  for (const char* name : {"a", "b", "c", "d"}) {
    space.knobs.push_back({name, "", Values({1, 2, 4, 8, 16, 32, 64, 128})});
    lists.knobs.emplace_back(name, space.knobs.back().values);
  }
  space.seeds = Expand(lists);
  std::ranges::shuffle(space.seeds, std::mt19937(seed));
  space.seeds.resize(seeds);
  space.find_neighbours = [knobs = space.knobs](const Config& config) {
    std::vector<Config> neighbours;
    for (const Knob& knob : knobs) {
      for (const std::string& value : knob.values)
        neighbours.emplace_back(config).Set(knob.name, value);
    }
    return neighbours;
  };
  return space;
}

// The best is on the edge of those that fail, as a kernel's often is.
std::optional<double> TimeUs(const Config& config) {
  const auto bits = [&config](const char* knob) { return std::log2(IntKnob(config, knob, 0)); };
  if (bits("a") + bits("b") > 8) return std::nullopt;
  return 9 - bits("a") - bits("b") + std::abs(bits("a") - 5) + std::abs(bits("c") - 2) +
         std::abs(bits("d") - bits("c"));
}

TEST(ForestPolicy, FindsTheOneBestConfigThoughNoSeedIsNearIt) {
  for (uint32_t seed = 0; seed < 3; ++seed) {
    ForestPolicy policy(Powers(/*seeds=*/40, seed), seed);
    int trials = 0;
    for (std::optional<double> time_us; time_us != 1 && trials < 150; ++trials) {
      const Config config = policy.Next().value();
      time_us = TimeUs(config);
      policy.Record(config, time_us);
    }
    EXPECT_LT(trials, 150) << seed;
  }
}

TEST(ForestPolicy, GivesEachConfigOnceEvenIfAllFailOrAreOut) {
  const ForestPolicy::Space space = Powers(/*seeds=*/30, 1);
  ForestPolicy policy(space, 1);
  policy.Record(space.seeds[3], std::nullopt);
  std::set<std::string> seen = {ToString(space.seeds[3])};
  while (const std::optional<Config> config = policy.Next()) {
    EXPECT_TRUE(seen.insert(ToString(*config)).second);
    if (seen.size() % 2 == 0) policy.Record(*config, std::nullopt);
  }
  EXPECT_EQ(seen.size(), 30);
}

TEST(ForestPolicy, ALateResultBringsItsNeighbours) {
  ForestPolicy policy(Powers(/*seeds=*/1, 1), 1);
  const Config only = policy.Next().value();
  EXPECT_EQ(policy.Next(), std::nullopt);
  policy.Record(only, 5);
  EXPECT_NE(policy.Next(), std::nullopt);
}

}  // namespace
}  // namespace hone
