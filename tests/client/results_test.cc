#include "client/cli/output/results.h"

#include <gmock/gmock.h>

#include "client/cli/output/figures.h"
#include "client/cli/output/table.h"
#include "client/workloads/problem_fields.h"

namespace hone::cli {
namespace {

using ::testing::HasSubstr;

v1::Problem Shape(absl::string_view text) { return ToProto(*ProblemFromShape(text, {})); }

v1::Choice ChoiceOf(absl::string_view shape, double time_us, double speedup) {
  v1::Choice choice;
  *choice.mutable_problem() = Shape(shape);
  choice.set_match(v1::MATCH_EXACT);
  choice.mutable_config()->set_text("sm90:stages=4");
  choice.set_time_us(time_us);
  choice.mutable_baseline()->mutable_config()->set_family("cublaslt");
  choice.mutable_baseline()->set_time_us(time_us * speedup);
  choice.set_speedup(speedup);
  choice.mutable_speedup_interval()->set_low(speedup - 0.01);
  choice.mutable_speedup_interval()->set_high(speedup + 0.02);
  return choice;
}

TEST(Results, TheTableHasRatesAndTheRatioWithItsInterval) {
  // 2 * 4096^3 operations and 3 * 2 * 4096^2 bytes, in 200 us.
  EXPECT_EQ(
      ResultTable({ResultOf({}, ChoiceOf("4096x4096x4096", 200, 1.05))}),
      "problem             time  TFLOP/s  GB/s  baseline      speed-up [95%]  config\n"
      "4096x4096x4096  200.0 us      687   503  210.0 us  1.05x [1.04, 1.07]  sm90:stages=4\n");
}

TEST(Results, ANeighboursRatesAreItsOwn) {
  v1::Choice choice = ChoiceOf("1x4096x4096", 200, 1.05);
  choice.set_match(v1::MATCH_NEAREST);
  choice.set_stale(true);
  *choice.mutable_tuned_problem() = Shape("4096x4096x4096");
  const std::string table = ResultTable({ResultOf({}, choice)});
  EXPECT_THAT(table, HasSubstr(" 687 "));
  EXPECT_THAT(table, HasSubstr("stale, nearest: 4096x4096x4096\n"));
}

TEST(Results, TheSummaryCountsOnlyWhatWasMeasured) {
  v1::Choice nearest = ChoiceOf("9x8x8", 1, 100);
  *nearest.mutable_tuned_problem() = Shape("8x8x8");
  EXPECT_EQ(Summary({ResultOf({.count = 3}, ChoiceOf("8x8x8", 10, 1)),
                     ResultOf({}, ChoiceOf("16x8x8", 20, 4)), ResultOf({}, nearest),
                     ResultOf({}, v1::Failure())}),
            "Baseline: cublaslt. Geometric mean of the speed-up over 2 problems: 2.000x.\n"
            "Time saved, with each run as often as its count: 60.00 us (50.00 us in place of 110.0 "
            "us).\n");
}

TEST(Results, ARangeShowsBothEdges) {
  v1::Choice choice = ChoiceOf("9..16x8x8", 10, 1.5);
  choice.set_pinned(true);
  choice.mutable_low_edge()->set_speedup(1.25);
  choice.mutable_low_edge()->mutable_speedup_interval()->set_low(1.2);
  choice.mutable_low_edge()->mutable_speedup_interval()->set_high(1.3);
  EXPECT_THAT(ResultTable({ResultOf({}, choice)}),
              HasSubstr("1.50x [1.49, 1.52]  1.25x [1.20, 1.30]  sm90:stages=4  pinned\n"));
}

TEST(Results, AModelsPartCountsOnceInItsFastestWholeForm) {
  const auto timed = [](std::vector<Use> uses, double time_us, double speedup) {
    return ResultOf({.uses = std::move(uses)}, ChoiceOf("8x8x8", time_us, speedup));
  };
  // At 16 tokens, part 0 takes 2 * 10 joined and 2 * 3 + 4 * 2 apart. At 64, its second form lacks
  // a row. Part 1 shares a row with it.
  const std::vector<Result> results = {
      timed({{9, 16, 0, 0, 1, 2}}, 10, 5), timed({{9, 16, 0, 1, 2, 2}, {9, 16, 1, 0, 1, 1}}, 3, 2),
      timed({{9, 16, 0, 1, 2, 4}}, 2, 1), timed({{64, 64, 0, 0, 1, 2}}, 20, 0.5),
      timed({{64, 64, 0, 1, 2, 2}}, 1, 1)};
  EXPECT_THAT(Summary(results),
              testing::EndsWith("tokens      time  baseline      saved  speed-up\n"
                                "    16  17.00 us  26.00 us    9.00 us     1.53x\n"
                                "    64  40.00 us  20.00 us  -20.00 us     0.50x\n"));
}

TEST(Results, JsonHasEveryPromisedFieldEvenWithoutAMatch) {
  v1::Choice none;
  *none.mutable_problem() = Shape("1x2x0");
  none.set_match(v1::MATCH_NONE);
  const std::string json = ResultOf({}, none).json;
  for (const char* field :
       {R"("m":1,"n":2,"k":0,"batch":1)", R"("layout":"rcr")", R"("epilogue":"")",
        R"("match":"MATCH_NONE")", R"("config":{"family":"")", R"("baseline":{"time_us":0,)"}) {
    EXPECT_THAT(json, HasSubstr(field));
  }
}

TEST(Table, NamesKeepItsColumnsAndLinesWhole) {
  Table table({{"name"}, {"unused"}, {"n", Align::kRight}});
  table.AddRow({"größe", "", "1"});
  table.AddRow({"a\n\033b", "", "22"});
  EXPECT_EQ(table.ToString(), "name    n\ngröße   1\na  b   22\n");
}

TEST(Figures, KeepThreeDigits) {
  EXPECT_EQ(Figure(0), "0");
  EXPECT_EQ(Figure(0.08712), "0.0871");
  EXPECT_EQ(Figure(12.34), "12.3");
  EXPECT_EQ(Figure(1534.2), "1,534");
  EXPECT_EQ(TimeText(8.414), "8.41 us");
  EXPECT_EQ(TimeText(15340.4), "15,340 us");
}

}  // namespace
}  // namespace hone::cli
