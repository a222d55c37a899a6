// One kernel serves a range of M, and no M outside it.
#include "absl/strings/str_cat.h"
#include "tests/end_to_end/harness.h"

namespace hone::test {
namespace {

using Ranges = EndToEnd;

TEST_F(Ranges, BothSidesOfEveryEdgeAgreeInDaemonAndBundle) {
  StartDaemon();
  const auto pieces = All<v1::Choice>("tune 3..40x24x16 --dtype f32 --trials 2");
  ASSERT_EQ(pieces.size(), 4);
  ASSERT_THAT(Hone("export all.hone"), Exits(0));
  const std::map<int, int> range_ends = {{2, 0},   {3, 8},   {8, 8},   {9, 16},  {16, 16},
                                         {17, 32}, {32, 32}, {33, 40}, {40, 40}, {41, 0}};
  for (const auto& [m, range_end] : range_ends) {
    const std::string problem = absl::StrCat(m, "x24x16 --dtype f32");
    const auto choice = One<v1::Choice>("lookup " + problem);
    EXPECT_EQ(choice.match() == v1::MATCH_RANGE ? choice.tuned_problem().m() : 0, range_end) << m;
    const auto bundled = One<v1::Choice>("lookup --bundle all.hone " + problem);
    EXPECT_EQ(bundled.match(), choice.match()) << m;
    EXPECT_EQ(bundled.tuned_problem().m(), choice.tuned_problem().m()) << m;
    EXPECT_EQ(bundled.binary_hash(), choice.binary_hash()) << m;
    ExpectRunIsRight(problem);
  }
  for (const v1::Choice& piece : pieces) EXPECT_GT(piece.low_edge().time_us(), 0);
}

TEST_F(Ranges, AProblemsOwnChoiceComesFirstAndThenTheNarrowestRange) {
  StartDaemon();
  for (const char* m : {"9..16", "11..12", "12"}) {
    ASSERT_THAT(Hone(absl::StrCat("tune ", m, "x8x8 --trials 2")), Exits(0));
  }
  EXPECT_EQ(One<v1::Choice>("lookup 12x8x8").match(), v1::MATCH_EXACT);
  EXPECT_EQ(One<v1::Choice>("lookup 11x8x8").tuned_problem().min_m(), 11);
  EXPECT_EQ(One<v1::Choice>("lookup 10x8x8").tuned_problem().min_m(), 9);
  for (const char* other : {"10x9x8", "10x8x9", "10x8x8 --lda 16", "10x8x8 --epilogue relu"}) {
    EXPECT_NE(One<v1::Choice>(absl::StrCat("lookup ", other)).match(), v1::MATCH_RANGE) << other;
  }
}

TEST_F(Ranges, AKernelIsNotServedPastItsLimit) {
  StartPlantedDaemon();
  ASSERT_THAT(Hone("tune 9..16x32x32 --dtype f32 --families narrow"), Exits(0));
  EXPECT_EQ(One<v1::Choice>("lookup 16x32x32 --dtype f32").match(), v1::MATCH_RANGE);
  EXPECT_THAT(Hone("lookup 17x32x32 --dtype f32"), Exits(3));
  EXPECT_THAT(Hone("lookup 24x32x32 --dtype f32"), Exits(3));
}

}  // namespace
}  // namespace hone::test
