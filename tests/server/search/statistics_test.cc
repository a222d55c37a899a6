#include "server/search/statistics.h"

#include <gtest/gtest.h>

#include <numeric>

namespace hone {
namespace {

// The ranks are those of the usual tables for the sign test.
TEST(Median, HasTheIntervalOfTheSignTest) {
  for (const auto& [count, low] : {std::pair{6, 1}, {9, 2}, {12, 3}, {21, 6}, {100, 40}}) {
    std::vector<double> samples(count);
    std::iota(samples.rbegin(), samples.rend(), 1);
    const Median median = MedianOf(samples);
    EXPECT_EQ(median.value, (count + 1) / 2.0);
    EXPECT_EQ(median.low, low);
    EXPECT_EQ(median.high, count + 1 - low);
  }
}

TEST(Winner, TheBaselineStaysUnlessBeatenByMoreThanTheNoise) {
  const std::vector<double> baseline = {10, 10, 10, 10, 10, 10, 10};
  const std::vector<double> noisy = {8, 8, 8, 8, 8, 11, 12};
  const std::vector<double> steady = {9, 9, 9, 9, 9, 9, 9};
  EXPECT_EQ(PickWinner(std::vector{baseline, noisy}, true), 0);
  EXPECT_EQ(PickWinner(std::vector{baseline, noisy, steady}, true), 2);
  EXPECT_EQ(PickWinner(std::vector{steady, baseline}, false), 1);
}

TEST(Speedup, CancelsADriftInBoth) {
  const Median speedup = SpeedupOf(std::vector<double>{2, 4, 6, 8, 10, 12, 14},
                                   std::vector<double>{1, 2, 3, 4, 5, 6, 7});
  EXPECT_EQ(speedup.low, 2);
  EXPECT_EQ(speedup.high, 2);
}

}  // namespace
}  // namespace hone
