#include "client/workloads/csv.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "absl/strings/ascii.h"
#include "client/workloads/whole_number.h"

namespace hone {
namespace {

using ::testing::ElementsAre;

TEST(Csv, QuotesHoldSeparatorsQuotesAndLineEnds) {
  CsvReader reader("a, \"b,\"\"c\"\"\r\nd\" ,\r\nlast", ',');
  EXPECT_THAT(*reader.NextRow(), ElementsAre("a", "b,\"c\"\nd", ""));
  EXPECT_EQ(reader.line(), 3);
  EXPECT_THAT(*reader.NextRow(), ElementsAre("last"));
  EXPECT_TRUE(reader.done());
}

TEST(Csv, AQuoteInsideACellIsText) {
  EXPECT_THAT(*CsvReader("19\" rack\t\tx", '\t').NextRow(), ElementsAre("19\" rack", "", "x"));
}

RC_GTEST_PROP(Csv, ReadsWhatItWrites, ()) {
  const auto cell = rc::gen::container<std::string>(rc::gen::element('a', ',', '"', '\n', ' '));
  auto cells = *rc::gen::nonEmpty(rc::gen::container<std::vector<std::string>>(cell));
  for (std::string& each : cells) absl::StripAsciiWhitespace(&each);
  const std::string line = CsvLine(cells);
  CsvReader reader(line, ',');
  RC_ASSERT(*reader.NextRow() == cells);
  RC_ASSERT(reader.done());
}

TEST(PlainDigits, ReadsExactSpellings) {
  for (const char* cell : {"4096", "4096.0", "4096.00", "4,096", "4.096E+03", "4.09600000e+03"}) {
    EXPECT_EQ(PlainDigits(cell, ','), "4096") << cell;
  }
}

TEST(PlainDigits, LeavesWhatIsAmbiguousRoundedOrNotWhole) {
  for (const char* cell :
       {"4.000", "4.096", "4.10E+03", "4.5", "40,96", "1e", "1e-3", "-4.0", "n/a", ".0", "4.0.0"}) {
    EXPECT_EQ(PlainDigits(cell, ','), cell);
  }
  EXPECT_EQ(PlainDigits("4,000", ';'), "4,000");
}

}  // namespace
}  // namespace hone
