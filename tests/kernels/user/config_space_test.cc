#include "kernels/user/config_space.h"

#include <set>

#include "tests/kernels/user/kernels.h"
#include "tests/problems.h"

namespace hone::user {
namespace {

using Point = ConfigSpace::Point;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

// Parameters a, b and so on, whose values count from 0, so that a point holds the values
// themselves.
ConfigSpace Counting(int parameters, int values, const std::vector<std::string>& conditions) {
  Kernel kernel = FromText("is_for_cpu: true");
  for (int i = 0; i < parameters; ++i) {
    Parameter& parameter = *kernel.add_parameters();
    parameter.set_name(std::string(1, static_cast<char>('a' + i)));
    for (int value = 0; value < values; ++value) parameter.add_values(std::to_string(value));
  }
  kernel.mutable_conditions()->Add(conditions.begin(), conditions.end());
  return ConfigSpace::Of(kernel).value();
}

Kernel Tiled() {
  return FromText(R"x(
    sizes { name: "n" value: 1000 }
    parameters { name: "BLOCK" values: ["32", "256", "2048"] }
    parameters { name: "type" values: ["float", "unsigned int"] }
    parameters { name: "halo" values: "2" }
    conditions: "type == 'float' or BLOCK > 32"
    blocks: ["ceil(n / BLOCK)", "halo", "1"]
    threads: ["BLOCK", "1", "1"]
    shared_bytes: "4 * (BLOCK + halo)")x");
}

TEST(ConfigSpace, ListsAllOfASmallSpace) {
  const ConfigSpace space = Counting(3, 4, {"a % b == 0", "a + c == 3", "b > 1"});
  EXPECT_THAT(space.Sample(100, 1).value(),
              UnorderedElementsAre(Point{0, 2, 3}, Point{0, 3, 3}, Point{2, 2, 1}, Point{3, 3, 0}));
}

TEST(ConfigSpace, SamplesAThinSpaceOfBillions) {
  // 100^8 combinations, of which one in 10^10 is valid.
  const ConfigSpace space =
      Counting(8, 100, {"g == h", "e + f == g", "a == e", "b == a", "c == f"});
  const std::vector<Point> points = space.Sample(200, 1).value();
  EXPECT_EQ(std::set(points.begin(), points.end()).size(), 200);
  std::set<int> sums;
  for (const Point& p : points) {
    EXPECT_TRUE(p[6] == p[7] && p[4] + p[5] == p[6] && p[0] == p[4] && p[1] == p[0] &&
                p[2] == p[5]);
    sums.insert(p[6]);
  }
  EXPECT_GT(sums.size(), 50);
  EXPECT_EQ(space.Sample(200, 1).value(), points);
  EXPECT_NE(space.Sample(200, 2).value(), points);
}

TEST(ConfigSpace, NamesTheConditionThatLeavesNoConfig) {
  EXPECT_EQ(ErrorOf(Counting(9, 10, {"a < 5", "h * i > 81"}).Sample(10, 1)),
            R"(no config meets the conditions; most were refused by "h * i > 81")");
  EXPECT_THAT(ErrorOf(Counting(1, 3, {"a < 2 or a < 'b'"}).Sample(10, 1)),
              HasSubstr("is not a number"));
  EXPECT_THAT(ErrorOf(Counting(1, 3, {"1 > 2"}).Sample(10, 1)), HasSubstr("1 > 2"));
}

TEST(ConfigSpace, ANeighbourChangesASecondParameterOnlyToMeetACondition) {
  EXPECT_THAT(Counting(3, 3, {"a + b == 2"}).Neighbours({1, 1, 0}),
              UnorderedElementsAre(Point{0, 2, 0}, Point{2, 0, 0}, Point{1, 1, 1}, Point{1, 1, 2}));
  EXPECT_LT(Counting(1, 10'000, {}).Neighbours({5000}).size(), 40);
}

TEST(ConfigSpace, ReadsAConfigInAnyCaseAndGivesItsLaunch) {
  const ConfigSpace space = ConfigSpace::Of(Tiled()).value();
  const Point point = space.PointOf(*ParseConfig("user:type=Unsigned Int,BLOCK=256")).value();
  EXPECT_EQ(ToString(space.ConfigOf(point)), "user:BLOCK=256,type=unsigned int,halo=2");
  const Launch launch = space.LaunchOf(point).value();
  EXPECT_THAT(launch.blocks, ElementsAre(4, 2, 1));
  EXPECT_THAT(launch.threads, ElementsAre(256, 1, 1));
  EXPECT_EQ(launch.shared_bytes, 1032);
}

TEST(ConfigSpace, SaysWhyAConfigIsNotInIt) {
  const ConfigSpace space = ConfigSpace::Of(Tiled()).value();
  const auto error_of = [&space](const std::string& knobs) {
    return ErrorOf(space.PointOf(*ParseConfig("user:" + knobs)));
  };
  EXPECT_THAT(error_of("n=3"), HasSubstr("there are BLOCK, type, halo"));
  EXPECT_THAT(error_of("block=33"), HasSubstr("not among the values of BLOCK"));
  EXPECT_EQ(error_of("block=32"), "type needs a value");
  EXPECT_THAT(error_of("block=32,type=unsigned int"), HasSubstr("or BLOCK > 32"));
  EXPECT_THAT(error_of("block=2048,type=float"), HasSubstr("(BLOCK) <= 1024"));
}

TEST(ConfigSpace, NamesAndValuesCannotLeaveTheirMacros) {
  const auto error_with = [](const std::string& more) {
    Kernel kernel = Tiled();
    kernel.MergeFrom(FromText("parameters {" + more + "}"));
    return ErrorOf(ConfigSpace::Of(kernel));
  };
  EXPECT_THAT(error_with(R"(name: "a b" values: "1")"), HasSubstr("is not a name"));
  EXPECT_THAT(error_with(R"(name: "block" values: "1")"), HasSubstr("two parameters or sizes"));
  EXPECT_THAT(error_with(R"(name: "n" values: "1")"), HasSubstr("two parameters or sizes"));
  EXPECT_THAT(error_with(R"(name: "a")"), HasSubstr("from 1 to 10,000 values"));
  EXPECT_THAT(error_with(R"(name: "a" values: ["x", "X"])"), HasSubstr("twice"));
  for (const std::string value : {"1\\n#error", "/*", "a,b", "1\\\\", " 1", ""}) {
    EXPECT_THAT(error_with("name: 'a' values: '" + value + "'"), HasSubstr("is not a number"));
  }
}

}  // namespace
}  // namespace hone::user
