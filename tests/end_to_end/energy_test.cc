// The objective of energy, on a fake GPU whose slower configs take less.
#include "tests/end_to_end/harness.h"

namespace hone::test {
namespace {

using testing::HasSubstr;

constexpr const char* kProblem = "64x64x64 --dtype f32 --objective ";

using Energy = EndToEnd;

TEST_F(Energy, ChoosesTheThriftiestWithinTheSlowdown) {
  StartFakeGpuDaemon();
  const auto tune = [this](const std::string& objective) {
    return One<v1::Choice>(
        "tune --space simt:tile=32x32x16/32x64x16/64x64x16,raster=n/m,raster_group=1/2/4/8 " +
        (kProblem + objective));
  };
  const v1::Choice fastest = tune("time");
  EXPECT_FALSE(fastest.has_energy());
  EXPECT_EQ(One<v1::Choice>(std::string("lookup ") + kProblem + "energy").match(), v1::MATCH_NONE);
  EXPECT_EQ(tune("energy:0").config().text(), fastest.config().text());

  const v1::Choice thrifty = tune("energy:150%");
  const v1::Energy& energy = thrifty.energy();
  EXPECT_EQ(thrifty.problem().objective(), "energy:150");
  EXPECT_EQ(energy.thriftiest().config().text(), thrifty.config().text());
  EXPECT_EQ(energy.fastest().config().text(), fastest.config().text());
  EXPECT_EQ(energy.baseline().config().text(), thrifty.baseline().config().text());
  EXPECT_LE(thrifty.time_us(), 2.5 * fastest.time_us());
  EXPECT_LT(energy.thriftiest().joules_interval().high(), energy.fastest().joules_interval().low());
  EXPECT_EQ(One<v1::Choice>(std::string("lookup ") + kProblem + "time").config().text(),
            fastest.config().text());
  EXPECT_THAT(Hone(std::string("lookup ") + kProblem + "energy:150").out,
              HasSubstr("a call; the fastest"));
}

TEST_F(Energy, IsRefusedWithTheCause) {
  StartDaemon();
  EXPECT_THAT(Hone("tune 8x8x8 --objective energy"), Exits(2, "device cpu has no energy counter"));
  for (const char* objective : {"power", "energy:-1", "energy:", "energy:2000"}) {
    EXPECT_THAT(Hone(std::string("tune 8x8x8 --objective ") + objective),
                Exits(2, "use time, energy"));
  }
  EXPECT_THAT(Hone("tune 1..8x8x8 --objective energy"), Exits(2, "at one M"));
  Write("no_energy_counter", "1");
  StartFakeGpuDaemon();
  EXPECT_THAT(Hone("tune 8x8x8 --objective energy"), Exits(2, "device 0 has no energy counter"));
}

}  // namespace
}  // namespace hone::test
