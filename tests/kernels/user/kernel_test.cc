#include "kernels/user/kernel.h"

#include <cstring>
#include <functional>

#include "kernels/user/elements.h"
#include "tests/kernels/user/kernels.h"
#include "tests/problems.h"

namespace hone::user {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Change = std::function<void(Kernel&)>;

Kernel Scale() {
  return FromText(R"x(
    code { source: "..." function: "scale<float, BLOCK>" options: ["-std=c++17", "-DX=(1+2)"] }
    sizes { name: "n" value: 4 }
    parameters { name: "BLOCK" values: ["32", "64"] }
    blocks: ["1", "1", "1"]
    threads: ["BLOCK", "1", "1"]
    arguments { name: "x" type: "float" elements: 4 access: ACCESS_READ_WRITE fill { random_below: 1 } }
    arguments { name: "by" type: "float" fill { expression: "0.5" } }
    arguments { name: "count" type: "int32" fill { expression: "n" } }
    check { answers { absolute: 1e-6 } reference: "user:BLOCK=32" })x");
}

Kernel Changed(const Change& change) {
  Kernel kernel = Scale();
  change(kernel);
  return kernel;
}

Change Adding(const std::string& text) {
  return [text](Kernel& kernel) { kernel.MergeFrom(FromText(text)); };
}

Change Setting(int argument, const std::string& text) {
  return [=](Kernel& kernel) {
    kernel.mutable_arguments(argument)->MergeFrom(FromText<Argument>(text));
  };
}

template <typename T>
std::vector<T> Contents(const std::string& text) {
  const auto argument = FromText<Argument>(text);
  const std::string bytes = BytesOf(Scale(), argument, argument.fill()).value();
  std::vector<T> elements(bytes.size() / sizeof(T));
  std::memcpy(elements.data(), bytes.data(), bytes.size());
  return elements;
}

TEST(UserKernel, EachFaultIsNamed) {
  EXPECT_EQ(ErrorOf(Validate(Scale())), "OK");
  const std::pair<Change, std::string> cases[] = {
      {Adding("code { function: 'f(); int g' }"), "not a function's name"},
      {Adding("code { headers { name: '../a.h' } }"), "needs a plain name"},
      {Adding("code { headers { name: 'a.h' } headers { name: 'a.h' } }"), "of its own"},
      {Adding("sizes { name: 'm' }"), "in the order of their names"},
      {Adding("conditions: 'TILE > 1'"), R"("TILE" is no parameter that is known)"},
      {Setting(0, "type: 'real'"), R"(argument "x": the type "real" is not one of)"},
      {Setting(0, "elements: 1000000000000"), "up to 256 GiB"},
      {Setting(0, "fill { data: 'abc' }"), "it takes 16 bytes, but its data has 3"},
      {Setting(0, "type: 'int8' fill { random_below: 129 }"), "int8 cannot be random"},
      {Setting(0, "type: 'int8'"), "are all zero"},
      {Setting(1, "access: ACCESS_WRITE"), "can only be read"},
      {Setting(2, "fill { expression: '2 ** 31' }"), "int32 cannot hold"},
      {Setting(2, "fill { expression: '1.5' }"), "int32 cannot hold 1.5"},
      {Adding("check { answers { argument: 1 } }"), "only reads that argument"},
      {Adding("check { answers { argument: 0 } }"), "an argument of its own"},
      {Adding("check { reference: 'user:BLOCK=3' }"), "the reference config: "},
      {[](Kernel& kernel) { kernel.mutable_check()->clear_reference(); }, "it has no contents"},
      {[](Kernel& kernel) { kernel.mutable_check()->clear_answers(); }, "no argument to compare"},
      {[](Kernel& kernel) { kernel.mutable_check()->mutable_answers(0)->set_relative(NAN); },
       "a tolerance cannot be nan"},
  };
  for (const auto& [change, error] : cases) {
    EXPECT_THAT(ErrorOf(Validate(Changed(change))), HasSubstr(error));
  }
}

TEST(UserKernel, NoOptionReachesAFileOrAProgram) {
  for (const std::string option :
       {"-I/etc", "-include", "--pre-include=x", "@options", "-fplugin=x", "-Wa,x", "-D",
        "-DX=\\\"/etc\\\"", "-DA\\n#include", "-o", "x.cu"}) {
    EXPECT_THAT(ErrorOf(Validate(Changed(Adding("code { options: '" + option + "' }")))),
                HasSubstr("is not allowed"));
  }
}

TEST(UserKernel, TheHashCoversWhatRunsAndNotTheData) {
  std::set<std::string> hashes = {HashOf(Scale())};
  for (const Change& change :
       {Adding("is_for_cpu: true"), Adding("code { source: '... ' }"),
        Adding("code { function: 'other' }"), Adding("code { options: '-O3' }"),
        Adding("code { headers { name: 'a' text: 'b' } }"),
        Adding("code { headers { name: 'ab' } }"), Adding("sizes { name: 'o' }"),
        Adding("parameters { name: 'p' values: '1' }"), Adding("conditions: '1'"),
        Adding("blocks: '1'"), Adding("threads: '1'"), Adding("shared_bytes: '4'"),
        Setting(0, "elements: 5"), Setting(0, "type: 'half'"),
        Setting(1, "passing: PASSING_SYMBOL"), Setting(2, "fill { expression: '3' }"),
        Setting(2, "elements: 1 passing: PASSING_SYMBOL"),
        Setting(2, "elements: 1 passing: PASSING_SYMBOL fill { expression: '3' }")}) {
    EXPECT_TRUE(hashes.insert(HashOf(Changed(change))).second) << Changed(change).DebugString();
  }
  for (const Change& change :
       {Setting(0, "name: 'y' access: ACCESS_WRITE fill { expression: 'i' }"),
        Setting(1, "fill { expression: '3' }"), Setting(2, "fill { data: '\\4\\0\\0\\0' }"),
        Adding("check { reference: 'user:BLOCK=64' }")}) {
    EXPECT_EQ(HashOf(Changed(change)), HashOf(Scale()));
  }
}

TEST(UserKernel, FillsGiveEachTypesBytes) {
  EXPECT_THAT(Contents<int16_t>("type: 'int16' elements: 3 fill { expression: 'i - n' }"),
              ElementsAre(-4, -3, -2));
  EXPECT_THAT(Contents<uint16_t>("type: 'half' elements: 2 fill { expression: '1.5' }"),
              ElementsAre(0x3e00, 0x3e00));
  EXPECT_THAT(Contents<int64_t>("type: 'int64' fill { expression: '2 ** 62 + 1' }"),
              ElementsAre((int64_t{1} << 62) + 1));
  const auto dice = Contents<uint8_t>("type: 'uint8' elements: 200 fill { random_below: 3 }");
  EXPECT_THAT(std::set(dice.begin(), dice.end()), ElementsAre(0, 1, 2));
  EXPECT_NE(dice,
            Contents<uint8_t>("type: 'uint8' elements: 200 fill { random_below: 3 seed: 1 }"));
}

}  // namespace
}  // namespace hone::user
