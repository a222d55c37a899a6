#include "server/search/policy.h"

#include <gmock/gmock.h>

#include "kernels/families/knob_values.h"

namespace hone {
namespace {

Estimate At(int x, double estimate_us = 10) {
  return {{"line", {{"x", std::to_string(x)}}}, estimate_us};
}

// Searches a line of configs from 0 to 30, and returns them in the order in which they were tried.
std::vector<int> Walk(const std::vector<Estimate>& hints, const std::vector<Estimate>& seeds,
                      bool thorough, const std::function<std::optional<double>(int)>& time_us) {
  const auto neighbours = [](const Config& config) {
    const int x = IntKnob(config, "x", 0);
    return x > 30 ? std::vector<Estimate>()
                  : std::vector{At(std::max(x - 1, 0)), At(std::min(x + 1, 30))};
  };
  SearchPolicy policy(hints, seeds, neighbours, thorough);
  std::vector<int> tried;
  while (const std::optional<Estimate> next = policy.Next()) {
    policy.Record(*next, time_us(tried.emplace_back(IntKnob(next->config, "x", 0))));
  }
  return tried;
}

double Valley(int x) { return 10 + 0.1 * std::abs(x - 20); }

TEST(SearchPolicy, StartsFromHintsAndRefinesToTheBestWithNoRepeat) {
  const std::vector<int> tried = Walk({At(9)}, {At(3), At(9), At(5)}, false, Valley);
  EXPECT_EQ(tried.front(), 9);
  EXPECT_THAT(tried, testing::Contains(20));
  EXPECT_THAT(tried, testing::Not(testing::Contains(25)));
  EXPECT_EQ(std::set(tried.begin(), tried.end()).size(), tried.size());
}

TEST(SearchPolicy, PassesOverHopelessSeedsUnlessThoroughOrAllElseFails) {
  const std::vector<Estimate> seeds = {At(20), At(99, 1000)};
  EXPECT_THAT(Walk({}, seeds, false, Valley), testing::Not(testing::Contains(99)));
  EXPECT_THAT(Walk({}, seeds, true, Valley), testing::Contains(99));
  EXPECT_THAT(Walk({}, seeds, false, [](int) { return std::nullopt; }),
              testing::ElementsAre(20, 99));
}

}  // namespace
}  // namespace hone
