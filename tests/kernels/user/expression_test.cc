#include "kernels/user/expression.h"

#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "kernels/runtime/drivers/child_process.h"
#include "tests/problems.h"

namespace hone::user {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string TextOf(const Value& value) {
  if (value.list() == nullptr) return value.ToString();
  const auto append = [](std::string* text, const Value& item) { *text += TextOf(item); };
  return "[" + absl::StrJoin(*value.list(), " ", append) + "]";
}

// With x = 12 and y = -5. An error starts with "!".
std::string Result(const std::string& text) {
  const std::vector<std::string> names = {"x", "y"};
  const std::vector<Value> values = {Value(12), Value(-5)};
  const absl::StatusOr<Expression> expression = Expression::Parse(text, names);
  if (!expression.ok()) return "! " + ErrorOf(expression);
  const absl::StatusOr<Value> value = expression->Evaluate(values);
  return value.ok() ? TextOf(*value) : "! " + ErrorOf(value);
}

std::string Repeated(const std::string& text, size_t times) {
  return absl::StrJoin(std::vector(times, text), "");
}

TEST(Expression, MakesTheListsThatTunersUse) {
  EXPECT_EQ(Result("[1, 2] + list(range(32, 96+1, 32))"), "[1 2 32 64 96]");
  EXPECT_EQ(Result("[2**i for i in range(4) if i != 1]"), "[1 4 8]");
  EXPECT_EQ(Result("[x for x in range(x, 8, -2)] + [x]"), "[12 10 12]");
  EXPECT_EQ(Result("['float', \"half\", True, 0.5, 2.0, 1e-3,]"), "[float half 1 0.5 2.0 0.001]");
  EXPECT_EQ(Result("[[i * j for j in (1, 2)] for i in (3,)][0][-1]"), "6");
  EXPECT_EQ(Result("sum(i for i in range(4)) + len([]) + max([1, 7]) + math.ceil(x / 5)"), "16");
  EXPECT_EQ(Result("(x, y) in [(1, 2), (12, -5)] and 'a' not in ('b', 1)"), "1");
}

TEST(Expression, StopsOnceTheResultIsKnown) {
  EXPECT_EQ(Result("x == 12 or 1 // 0"), "1");
  EXPECT_EQ(Result("x < y < 1 // 0"), "0");
  EXPECT_EQ(Result("1 // 0 if x < 0 else y"), "-5");
}

TEST(Expression, KnowsWhichNamesItReads) {
  const std::vector<std::string> names = {"a", "b", "c", "d"};
  EXPECT_THAT(Expression::Parse("d + sum(b for b in range(a))", names)->reads(), ElementsAre(0, 3));
}

TEST(Expression, ErrorsNameTheCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"x + z", R"("x + z": "z" is no parameter that is known)"},
      {"x > 1 && y > 1", "write `and`"},
      {"(x + 1", R"x(it ends where ")" should stand)x"},
      {"x = 3", R"("=" stands where an operator should)"},
      {"'abc", "a quote is not closed"},
      {"0x10", "not a decimal number"},
      {"99999999999999999999", "not a decimal number of 64 bits"},
      {"__import__('os')", "there is no function"},
      {"x.real", "is no parameter"},
      {"min()", "does not take 0 arguments"},
      {"x % 0", "divides by zero"},
      {"2 ** 63", "64 bits"},
      {"1 << 64", "64 bits"},
      {"(-9223372036854775807 - 1) // -1", "64 bits"},
      {"(-8) ** 0.5", "not a finite number"},
      {"'a' < 1", R"("a" is not a number)"},
      {"[1][1]", "has no [1]"},
      {"range(0.5)", "not a whole number"},
  };
  for (const auto& [text, error] : cases) EXPECT_THAT(Result(text), HasSubstr(error));
}

TEST(Expression, HasLimitsOnTimeAndMemory) {
  EXPECT_THAT(Result("range(10 ** 12)"), HasSubstr("more than 100,000 items"));
  EXPECT_THAT(Result("[[0 for a in range(9999)] for b in range(9999)]"), HasSubstr("steps"));
  for (const char* opening : {"(", "[", "-", "not ", "2**", "1 if 1 else ", "abs(", "x["}) {
    EXPECT_THAT(Result(Repeated(opening, 5000)), HasSubstr("nested more than")) << opening;
  }
  EXPECT_EQ(Result(Repeated("1+", 30'000) + "1"), "30001");
  const std::string doubling = Repeated("[[a, a] for a in ", 50) + "[0]" + Repeated("]", 50);
  EXPECT_THAT(Result(doubling + " == " + doubling), HasSubstr("steps"));
}

std::string RandomText(std::mt19937& random, int depth) {
  const auto one_of = [&random](absl::string_view choices) {
    const std::vector<std::string> all = absl::StrSplit(choices, ',');
    return all[random() % all.size()];
  };
  if (depth == 0) return one_of("x,y,0,1,2,3,7,64,0.5,2.5,True");
  const std::string left = RandomText(random, depth - 1);
  const std::string right = RandomText(random, static_cast<int>(random() % depth));
  switch (random() % 10) {
    case 0:
      return absl::StrCat(one_of("-,+,abs,int,float,ceil,floor"), "(", left, ")");
    case 1:
      return absl::StrCat(one_of("min,max"), "(", left, ", ", right, ")");
    case 2:
      return absl::StrCat("(", left, " if ", one_of("x,0,not x"), " else not ", right, ")");
    case 3:
      return absl::StrCat("-(", left, ") ** ", one_of("2,3,-1"));
    case 4:
      return absl::StrCat("(", left, ") ", one_of("<<,>>"), " (", one_of("0,3,y"), ") | 0");
    default:
      return absl::StrCat(left, " ", one_of("+,-,*,/,//,%,&,|,^,<,<=,>,>=,==,!=,and,or"), " ",
                          right);
  }
}

TEST(Expression, AgreesWithPython) {
  std::mt19937 random(1);
  std::vector<std::string> texts(3000);
  for (std::string& text : texts) text = RandomText(random, 3);
  const ChildResult python = RunChild({"python3", "-c", R"(
import sys
from math import ceil, floor
x, y = 12, -5
for line in sys.stdin:
    try:
        print(eval(line) + 0)
    except (ArithmeticError, TypeError, ValueError):
        print("!")
)"},
                                      absl::StrJoin(texts, "\n"))
                                 .value();
  const std::vector<std::string> answers = absl::StrSplit(python.output, '\n', absl::SkipEmpty());
  ASSERT_EQ(answers.size(), texts.size()) << python.errors;
  int equal_numbers = 0;
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::string ours = Result(texts[i]);
    if (absl::StrContains(ours, "does not fit in 64 bits")) continue;
    const Value own = Value::Read(ours);
    const Value theirs = Value::Read(answers[i]);
    ASSERT_EQ(own.IsNumber(), theirs.IsNumber()) << texts[i] << ": " << ours << ", " << answers[i];
    if (!own.IsNumber()) continue;
    EXPECT_EQ(own.real() != nullptr, theirs.real() != nullptr) << texts[i];
    EXPECT_EQ(*own.ToNumber(), *theirs.ToNumber()) << texts[i];
    ++equal_numbers;
  }
  EXPECT_GT(equal_numbers, 1500);
}

}  // namespace
}  // namespace hone::user
