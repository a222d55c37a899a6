// A choice is served only where it is valid, and is marked when its environment has changed.
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "tests/end_to_end/harness.h"

namespace hone::test {
namespace {

using ::testing::HasSubstr;
using Choices = EndToEnd;

TEST_F(Choices, ANeighbourIsServedOnlyWithinItsPlansConditions) {
  StartPlantedDaemon();
  ASSERT_THAT(Hone("tune 16x32x32 --dtype f32 --families narrow"), Exits(0));
  EXPECT_EQ(One<v1::Choice>("lookup 16x32x32 --dtype f32").match(), v1::MATCH_EXACT);

  const auto nearest = One<v1::Choice>("lookup 15x32x32 --dtype f32");
  EXPECT_EQ(nearest.match(), v1::MATCH_NEAREST);
  EXPECT_EQ(nearest.problem().m(), 15);
  EXPECT_EQ(nearest.tuned_problem().m(), 16);
  ExpectRunIsRight("15x32x32 --dtype f32");

  for (const char* problem : {"17x32x32 --dtype f32", "24x32x32 --dtype f32"}) {
    EXPECT_EQ(One<v1::Choice>(absl::StrCat("lookup ", problem)).match(), v1::MATCH_NONE);
    EXPECT_THAT(Hone(absl::StrCat("run ", problem)), Exits(3, "`hone tune` makes one"));
  }
}

TEST_F(Choices, EveryFieldIsPartOfTheKey) {
  StartDaemon();
  ASSERT_THAT(Hone("tune 16x32x48 --trials 2"), Exits(0));
  for (const char* same :
       {"--dtype BFloat16,bf16 --out-dtype bf16", "--layout RCR --batch 1 --lda 48 --ldd 32",
        "--align 512 --epilogue D=acc --numerics reproducible --cache cold"}) {
    EXPECT_EQ(One<v1::Choice>(absl::StrCat("lookup 16x32x48 ", same)).match(), v1::MATCH_EXACT);
  }
  for (const char* other_kernel : {"--dtype f16", "--out-dtype f32", "--layout ccr", "--layout rrr",
                                   "--layout rcc", "--epilogue relu"}) {
    EXPECT_THAT(Hone(absl::StrCat("lookup 16x32x48 ", other_kernel)), Exits(3)) << other_kernel;
  }
  for (const std::string other :
       {"24x32x48", "16x33x48", "16x32x47", "16x32x48 --batch 2", "16x32x48 --lda 49",
        "16x32x48 --ldb 51", "16x32x48 --ldd 37", "16x32x48 --align 2", "16x32x48 --numerics fast",
        "16x32x48 --cache warm"}) {
    const v1::Match match = One<v1::Choice>("lookup " + other).match();
    EXPECT_NE(match, v1::MATCH_EXACT) << other;
    if (match != v1::MATCH_NONE) ExpectRunIsRight(other);
  }
}

TEST_F(Choices, AStaleOneThatIsLookedUpIsTunedAgainInItsScopeUnlessPinned) {
  StartPlantedDaemon();
  ASSERT_THAT(Hone("tune --families narrow 1..16x8x8 --dtype f32"), Exits(0));
  ASSERT_THAT(Hone("pin 9..16x8x8 --dtype f32"), Exits(0));
  environment_["PLANTED_REVISION"] = "2";
  StartPlantedDaemon();
  EXPECT_TRUE(One<v1::Choice>("lookup 12x8x8 --dtype f32").stale());
  EXPECT_TRUE(One<v1::Choice>("lookup 5x8x8 --dtype f32").stale());
  EXPECT_TRUE(Eventually([this] { return !One<v1::Choice>("lookup 5x8x8 --dtype f32").stale(); }));
  const auto fresh = One<v1::Choice>("lookup 5x8x8 --dtype f32");
  EXPECT_EQ(fresh.match(), v1::MATCH_RANGE);
  EXPECT_THAT(fresh.scope(), testing::ElementsAre("narrow"));
  EXPECT_THAT(All<v1::Job>("jobs"), testing::SizeIs(1));
}

TEST_F(Choices, AChangedKernelSourceMarksThemStale) {
  const std::string problem = " 8x8x8 --dtype f32";
  StartPlantedDaemon();
  const auto first = One<v1::Choice>("tune --families narrow" + problem);
  EXPECT_FALSE(first.stale());
  const size_t trials = All<v1::Trial>("trials" + problem).size();

  environment_["PLANTED_REVISION"] = "2";
  StartPlantedDaemon();
  // Before the look-up, which has a stale choice tuned again.
  EXPECT_THAT(Hone("list").out, HasSubstr("stale"));
  const auto stale = One<v1::Choice>("lookup" + problem);
  EXPECT_TRUE(stale.stale());
  EXPECT_EQ(stale.match(), v1::MATCH_EXACT);
  EXPECT_EQ(stale.binary_hash(), first.binary_hash());
  ExpectRunIsRight(problem);

  EXPECT_FALSE(One<v1::Choice>("tune --families narrow" + problem).stale());
  EXPECT_GT(All<v1::Trial>("trials" + problem).size(), trials);
}

TEST_F(Choices, AChangedCompilerMarksThemStaleAndDeletesNothing) {
  StartDaemon();
  const Finished tuned = Hone("--json tune 8x8x8 --trials 2");
  ASSERT_THAT(tuned, Exits(0));

  Write("upgrade/c++", "#!/bin/sh\necho 'c++ 99.0'\n");
  std::filesystem::permissions(folder_ / "upgrade/c++", std::filesystem::perms::owner_all);
  Command upgraded = DaemonCommand();
  upgraded.environment["PATH"] = absl::StrCat(folder_.string(), "/upgrade:", std::getenv("PATH"));
  StartDaemon(upgraded);
  EXPECT_EQ(One<v1::Device>("devices").environment().compiler(), "c++ 99.0");
  EXPECT_TRUE(One<v1::Choice>("lookup 8x8x8").stale());

  StartDaemon();
  EXPECT_EQ(Hone("--json lookup 8x8x8").out, tuned.out);
}

TEST_F(Choices, BenchChangesNone) {
  StartDaemon();
  const auto result = One<v1::BenchResult>("bench 32x32x32 --dtype f64");
  EXPECT_EQ(result.outcome(), v1::OUTCOME_VERIFIED);
  EXPECT_GT(result.time_us(), 0);
  EXPECT_GT(result.baseline().time_us(), 0);
  EXPECT_THAT(Hone("lookup 32x32x32 --dtype f64"), Exits(3, "no choice for 32x32x32 --dtype f64"));
}

}  // namespace
}  // namespace hone::test
