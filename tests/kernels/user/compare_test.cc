#include "kernels/user/compare.h"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <random>
#include <span>
#include <vector>

namespace hone::user {
namespace {

template <typename T>
std::string BytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <typename T>
bool Matches(const char* type, T actual, T expected, double absolute = 0, double relative = 0) {
  Answer tolerances;
  tolerances.set_absolute(absolute);
  tolerances.set_relative(relative);
  return Compare(**FindElementType(type), BytesOf<T>({actual}), BytesOf<T>({expected}), tolerances)
             .count == 0;
}

TEST(Compare, AllowsTheSumOfBothTolerances) {
  EXPECT_TRUE(Matches("float", 103.F, 100.F, 1, 0.02));
  EXPECT_FALSE(Matches("float", 103.1F, 100.F, 1, 0.02));
  EXPECT_TRUE(Matches("double", -0.0, 0.0));
  EXPECT_TRUE(Matches<uint16_t>("half", 0x3c01, 0x3c00, 1e-3));
  EXPECT_FALSE(Matches<uint16_t>("bfloat16", 0x3f81, 0x3f80, 1e-3));
}

TEST(Compare, NoToleranceCoversAnInfinityOrANan) {
  for (const auto& [actual, expected] : {std::pair(1.F, INFINITY), std::pair(-INFINITY, INFINITY),
                                         std::pair(NAN, 1.F), std::pair(1.F, NAN)}) {
    EXPECT_FALSE(Matches("float", actual, expected, 1e30, 1)) << actual << " " << expected;
  }
  EXPECT_TRUE(Matches("float", -NAN, NAN));
}

TEST(Compare, IntegersKeepEveryBitAndTheirSigns) {
  constexpr uint64_t kMax = std::numeric_limits<uint64_t>::max();
  EXPECT_FALSE(Matches("uint64", kMax, kMax - 1));
  EXPECT_TRUE(Matches<int8_t>("int8", -1, 0, 1));
  EXPECT_FALSE(Matches<uint8_t>("uint8", 255, 0, 1));
  EXPECT_EQ(ElementText(**FindElementType("int16"), BytesOf<int16_t>({1, -32768}), 1), "-32768");
}

TEST(Compare, CountsAcrossBlocks) {
  const std::vector<float> expected(5000, 1);
  std::vector<float> actual = expected;
  actual[1024] = actual[4999] = 2;
  const Mismatches found =
      Compare(**FindElementType("float"), BytesOf(actual), BytesOf(expected), {});
  EXPECT_EQ(found.count, 2);
  EXPECT_EQ(found.first, 1024);
}

TEST(Poison, MatchesNoElementOfAnyAnswer) {
  std::mt19937 random(1);
  std::string answer(1 << 14, '\xff');
  for (char& byte : std::span(answer).subspan(64)) byte = static_cast<char>(random());
  for (const char* name :
       {"bool", "int8", "uint16", "int64", "half", "bfloat16", "float", "double"}) {
    const ElementType& type = **FindElementType(name);
    Answer tolerances;
    tolerances.set_absolute(type.real ? 1e30 : 100);
    EXPECT_EQ(Compare(type, PoisonFor(type, answer).value(), answer, tolerances).count,
              std::ssize(answer) / type.bytes)
        << name;
  }
}

TEST(Poison, IsPlainUnlessTheAnswerHasANan) {
  for (const char* name : {"half", "bfloat16", "float", "double"}) {
    const ElementType& type = **FindElementType(name);
    std::string answer(size_t{67} * type.bytes, '\0');
    for (const double last : {-HUGE_VAL, HUGE_VAL, -1.0, std::nan(""), -std::nan("")}) {
      StoreElement(type.real.value(), last, &answer[answer.size() - type.bytes]);
      EXPECT_EQ(PoisonFor(type, answer).has_value(), std::isnan(last)) << name << " " << last;
    }
  }
}

}  // namespace
}  // namespace hone::user
