#include "client/user/t1.h"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "kernels/user/config_space.h"
#include "kernels/user/kernel.h"
#include "support/files.h"
#include "tests/problems.h"

namespace hone::user {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

class T1 : public testing::Test {
 protected:
  T1() { Write("blur.cu", "__global__ void blur() {}\n"); }
  ~T1() override { remove_all(folder_); }

  void Write(const std::string& name, const std::string& text) {
    create_directories((folder_ / name).parent_path());
    ASSERT_EQ(ErrorOf(WriteFile(folder_ / name, text)), "OK");
  }

  // With `patch` merged into its KernelSpecification.
  absl::StatusOr<Kernel> Read(const std::string& patch = "{}") {
    json document = json::parse(text_);
    document["KernelSpecification"].merge_patch(json::parse(patch));
    return ParseT1(document.dump(), folder_, options_);
  }

  // Of block_size_x=128 and tile=3.
  std::array<int64_t, 3> Blocks(const std::string& patch) {
    return ConfigSpace::Of(Read(patch).value())->LaunchOf({2, 2, 0}).value().blocks;
  }

  const std::filesystem::path folder_ = absl::StrCat(testing::TempDir(), "hone-t1-", getpid());
  const std::string text_ =
      ReadFile(HONE_SOURCE_DIR "/tests/fixtures/t1/blur.json", 1 << 20).value();
  T1Options options_ = {.sizes = {{"n", 1000}}};
};

TEST_F(T1, ReadsTheSpaceAndTheArguments) {
  const Kernel kernel = Read().value();
  EXPECT_THAT(kernel.parameters(1).values(), ElementsAre("1", "2", "3", "4"));
  EXPECT_EQ(ConfigSpace::Of(kernel)->Sample(100, 1)->size(), 16);
  EXPECT_THAT(kernel.code().options(), ElementsAre("-std=c++17"));
  std::vector<std::string> arguments;
  for (const Argument& each : kernel.arguments()) arguments.push_back(each.ShortDebugString());
  EXPECT_THAT(
      arguments,
      ElementsAre(
          R"(name: "out" type: "float" elements: 1000 access: ACCESS_WRITE fill { expression: "0" })",
          R"(name: "in" type: "float" elements: 1004 fill { random_below: 1 seed: 1 })",
          R"x(name: "weights" type: "float" elements: 5 passing: PASSING_SYMBOL fill { expression: "1 / (i + 1)" })x",
          R"(name: "count" type: "int32" fill { expression: "1000" })"));
  EXPECT_THAT(kernel.check().answers(), ElementsAre());
}

TEST_F(T1, SizesTheGridAsKernelTunerOrKttWould) {
  EXPECT_THAT(Blocks("{}"), ElementsAre(3, 1, 1));
  EXPECT_THAT(
      Blocks(
          R"({"GridDivX": null, "GlobalSize": null, "ProblemSize": ["n", 7], "LocalSize": {"Y": 2}})"),
      ElementsAre(8, 4, 1));
  EXPECT_THAT(
      Blocks(
          R"({"ProblemSize": null, "Arguments": null, "GlobalSize": {"X": "n / tile", "Z": "2"}})"),
      ElementsAre(333, 1, 2));
  EXPECT_THAT(Blocks(R"({"GridDivX": ["block_size_x / 12"]})"), ElementsAre(100, 1, 1));
  EXPECT_THAT(Blocks(R"({"ProblemSize": null, "Arguments": null, "GlobalSizeType": "OpenCL",
                         "GlobalSize": {"X": "n"}})"),
              ElementsAre(8, 1, 1));
}

TEST_F(T1, AReferenceConfigAnswersEachOutput) {
  options_.reference = "default";
  EXPECT_EQ(
      Read()->check().ShortDebugString(),
      R"(answers { absolute: 1e-06 relative: 1e-05 } reference: "user:block_size_x=128,tile=1,taps=5")");
  options_.reference = "tile=2";
  options_.relative = 0.5;
  EXPECT_EQ(
      Read()->check().ShortDebugString(),
      R"(answers { absolute: 1e-06 relative: 0.5 } reference: "user:block_size_x=128,tile=2,taps=5")");
  options_.reference = "block_size_x=1024";
  EXPECT_THAT(ErrorOf(Read()), HasSubstr("the reference config: it does not meet the condition"));
}

TEST_F(T1, ReadsAnswersFromFilesAndWantsIntegersEqual) {
  Write("answer.bin", "12345678");
  const Kernel kernel = Read(R"({
    "Arguments": [{"Name": "a", "Type": "float2", "MemoryType": "Vector", "Size": 1,
                   "AccessType": "WriteOnly"},
                  {"Name": "b", "Type": "int32", "MemoryType": "Vector", "Size": 1,
                   "AccessType": "WriteOnly"}],
    "ReferenceArguments": [{"TargetName": "a", "FillType": "BinaryRaw", "DataSource": "answer.bin"},
                           {"TargetName": "b", "FillValue": 7, "ValidationThreshold": 2}]})")
                            .value();
  EXPECT_EQ(kernel.check().ShortDebugString(),
            R"(answers { values { data: "12345678" } absolute: 0.0001 } )"
            R"(answers { argument: 1 values { expression: "7" } })");
}

TEST_F(T1, GathersHeadersUnderNamesThatNoFolderIsPartOf) {
  Write("blur.cu", "#include \"parts/a.h\"\n#include <a.h>\n#include <cuda_fp16.h>\n");
  Write("parts/a.h", "#include \"../include/a.h\"\n#include \"a.h\"\n");
  Write("include/a.h", "int a;\n");
  const Kernel kernel = Read().value();
  EXPECT_EQ(kernel.code().source(),
            "#include \"a_1.h\"\n#include \"a_2.h\"\n#include <cuda_fp16.h>\n");
  ASSERT_EQ(kernel.code().headers_size(), 2);
  EXPECT_EQ(kernel.code().headers(0).text(), "#include \"a_2.h\"\n#include \"a_1.h\"\n");
  Write("include/a.h", "int b;\n");
  EXPECT_NE(HashOf(Read().value()), HashOf(kernel));
}

TEST_F(T1, AHeaderThatIsAskedForIsFoundUnderItsNewName) {
  Write("blur.cu", "#if __has_include (\"a.h\")\n// #include \"a.h\"\n");
  Write("a.h", "int a;\n");
  EXPECT_EQ(Read()->code().source(), "#if __has_include( \"a_1.h\")\n// #include \"a.h\"\n");
}

TEST_F(T1, TakesOptionsHoweverTheyAreDivided) {
  EXPECT_THAT(Read(R"({"CompilerOptions": ["", "-w  -O3", "-D", "N=4"]})")->code().options(),
              ElementsAre("-w", "-O3", "-DN=4"));
}

TEST_F(T1, WordsStayWordsAndDefaultsGoByValue) {
  json document = json::parse(text_);
  document["ConfigurationSpace"] = json::parse(R"({
    "TuningParameters": [{"Name": "block_size_x", "Values": "[32.0, 64.0]", "Default": 64},
                         {"Name": "tile", "Values": "[False, True]", "Default": "True"},
                         {"Name": "taps", "Values": "[5]"},
                         {"Name": "width", "Values": "['2', '4']", "Default": "2"}],
    "Conditions": [{"Expression": "width != '4'"}]})");
  options_.reference = "default";
  const Kernel kernel = ParseT1(document.dump(), folder_, options_).value();
  EXPECT_EQ(kernel.check().reference(), "user:block_size_x=64.0,tile=1,taps=5,width=2");
  EXPECT_EQ(ConfigSpace::Of(kernel)->Sample(100, 1)->size(), 2);
}

TEST_F(T1, FilesSavedOnWindowsAreTheSameKernel) {
  const std::string hash = HashOf(Read().value());
  Write("blur.cu", "\xEF\xBB\xBF__global__ void blur() {}\r\n");
  Write("blur.json", "\xEF\xBB\xBF// Mine.\r\n" + absl::StrReplaceAll(text_, {{"\n", "\r\n"}}));
  EXPECT_EQ(HashOf(ReadT1(folder_ / "blur.json", options_).value()), hash);
  for (const char* name : {"blur.cu", "blur.json"}) {
    Write(name, std::string("\xFF\xFE{\0", 4));
    EXPECT_THAT(ErrorOf(ReadT1(folder_ / "blur.json", options_)), HasSubstr("save it as UTF-8"));
  }
}

TEST_F(T1, ErrorsNameThePlace) {
  const auto argument = [](const std::string& fields) {
    return R"({"Arguments": [{"Name": "a", "Type": "float", )" + fields + "}]}";
  };
  const std::pair<std::string, std::string> cases[] = {
      {R"({"Language": "OpenCL"})", R"(Language: hone tunes CUDA and C++, not "OpenCL")"},
      {R"({"KernelFile": "lost.cu"})", "lost.cu"},
      {R"({"KernelName": null})", "KernelSpecification.KernelName: it is missing"},
      {R"({"LocalSize": 32})", "LocalSize.X: it is missing"},
      {R"({"GridDivX": null})", "GlobalSize: ProblemSize gives a grid too"},
      {R"({"ProblemSize": null, "GlobalSizeType": "opencl"})", "it must be CUDA or OpenCL"},
      {R"({"Arguments": 3})", "Arguments: it must be a list"},
      {argument(R"("MemoryType": "Vector")"), "Arguments[0].Size: it is missing"},
      {argument(R"("MemoryType": "Vector", "Size": "m")"),
       R"(Size: "m": "m" is no parameter that is known)"},
      {argument(R"("MemoryType": "Vector", "Size": 0)"), "cannot have 0 elements"},
      {argument(R"("MemoryType": "Vector", "Size": 1, "FillType": "Script")"),
       "FillType: it must be"},
      {argument(R"("MemoryType": "Scalar")"), "FillValue: it is missing"},
      {argument(R"("MemoryType": "Local")"), "give SharedMemory"},
      {R"({"ReferenceArguments": [{"TargetName": "z"}]})", "there is no such argument"},
      {R"({"ReferenceArguments": [{"TargetName": "out", "ValidationMethod": "AbsoluteDifference"}]})",
       "hone checks each element"},
  };
  for (const auto& [patch, error] : cases) EXPECT_THAT(ErrorOf(Read(patch)), HasSubstr(error));
  EXPECT_THAT(ErrorOf(ParseT1("{\n,", folder_, {})),
              HasSubstr("not valid JSON: parse error at line 2"));
}

}  // namespace
}  // namespace hone::user
