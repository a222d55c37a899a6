// Tuning, verifying and launching a user's own kernel.
#include <array>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "hone/client.h"
#include "tests/end_to_end/user_kernels.h"

namespace hone::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;

class UserKernel : public WithKernel<EndToEnd> {
 protected:
  void SetUp() override { StartDaemon("--trial-timeout 3s"); }

  // Each config's latest trial, as its outcome and reason.
  std::map<std::string, std::string> Verdicts() const {
    std::map<std::string, std::pair<int64_t, std::string>> latest;
    for (const v1::Trial& each : All<v1::Trial>("trials" + kKernel)) {
      auto& known = latest[each.config().text().substr(each.config().text().find('=') + 1)];
      known =
          std::max(known, {each.unix_ms(), v1::Outcome_Name(each.outcome()) + " " + each.reason()});
    }
    std::map<std::string, std::string> verdicts;
    for (const auto& [variant, trial] : latest) verdicts[variant] = trial.second;
    return verdicts;
  }

  // Each faulty variant is faster than the right one, or would be if it returned.
  void ExpectPlantedFaultsAreRejected(const std::string& language, const std::string& device) {
    Save({.body = R"(
      if (VARIANT == 1) out[n] = 0;
      if (VARIANT == 2) out[-3] += 1;
      if (VARIANT == 3) in[5] = 0;
      if (VARIANT == 4) --n;
      while (VARIANT == 5 && calls >= 0) calls = 0;
      if (VARIANT == 6) *reinterpret_cast<volatile float*>(8) = 0;
      if (VARIANT == 7 && (calls = calls + 1) > 1) return;
      static_assert(VARIANT != 8, "not this one");
      for (int i = 0; i < n; ++i) out[i] = VARIANT == 9 && i == 7 ? 14.01f : 2 * in[i];
      if (VARIANT == 10) out[0] += 0 * in[n];
      for (calls = 1; VARIANT == 0 && calls < 2000;) calls = calls + 1;)",
          .variants = "list(range(11))",
          .head = language == "CUDA" ? "__device__ volatile int calls;" : "volatile int calls;",
          .language = language});
    EXPECT_EQ(One<v1::Choice>("tune --budget 10m --device " + device + kKernel).config().text(),
              "user:VARIANT=0");
    std::map<std::string, std::string> verdicts = Verdicts();
    EXPECT_EQ(verdicts["1"], "OUTCOME_WRONG it wrote out[100], outside its 100 elements");
    EXPECT_EQ(verdicts["2"], "OUTCOME_WRONG it wrote out[-3], outside its 100 elements");
    EXPECT_EQ(verdicts["3"], "OUTCOME_WRONG it wrote in[5], which is read-only");
    EXPECT_EQ(verdicts["4"], "OUTCOME_WRONG out[99] was not written (1 of 100 elements wrong)");
    EXPECT_THAT(verdicts["5"], StartsWith("OUTCOME_TIMED_OUT"));
    EXPECT_THAT(verdicts["6"], StartsWith("OUTCOME_CRASHED"));
    EXPECT_THAT(verdicts["8"],
                AllOf(StartsWith("OUTCOME_COMPILE_FAILED"), HasSubstr("not this one")));
    EXPECT_THAT(verdicts["9"], StartsWith("OUTCOME_WRONG out[7] is 14.0100002 and should be 14 "));
    EXPECT_THAT(verdicts["10"], StartsWith("OUTCOME_WRONG out[0] is "));
    // Beside others, a first call that the host delays makes it hopeless, and it gets no second.
    EXPECT_THAT(Hone("tune --kernel k.json --size n=101 --space VARIANT=7 --device " + device),
                Exits(1, "on a later call, out[0] was not written"));
  }
};

TEST_F(UserKernel, PlantedFaultsAreRejected) { ExpectPlantedFaultsAreRejected("C++", "cpu"); }

TEST_F(UserKernel, ASlowKernelIsTimedByTheSecondOfTwoVerifiedCalls) {
  Save({.body = R"(
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      if (VARIANT > 0 && ++calls > VARIANT) return;
      for (int i = 0; i < n; ++i) out[i] = 2 * in[i];)",
        .variants = "[0, 1, 2]",
        .head = "#include <thread>\nint calls;"});
  EXPECT_THAT(Hone("tune --space VARIANT=1" + kKernel),
              Exits(1, "on a later call, out[0] was not written"));
  EXPECT_THAT(Hone("tune --space VARIANT=2" + kKernel), Exits(1, "out[0] was not written"));
  EXPECT_GT(One<v1::Choice>("tune" + kKernel).samples(), 1);
  EXPECT_THAT(All<v1::Trial>("trials" + kKernel),
              testing::Contains(testing::Property(&v1::Trial::samples, 1)));
}

class GpuUserKernel : public UserKernel {
 protected:
  void SetUp() override {
    devices_ = "all";
    UserKernel::SetUp();
    SkipWithoutGpu();
  }
};

TEST_F(GpuUserKernel, PlantedFaultsAreRejected) { ExpectPlantedFaultsAreRejected("CUDA", "0"); }

TEST_F(UserKernel, TheExampleGoesThroughEveryVerb) {
  const std::string kernel =
      " --kernel " HONE_SOURCE_DIR "/examples/kernels/transpose.json --size n=40";
  EXPECT_THAT(Hone("lookup" + kernel), Exits(3));
  const auto choice = One<v1::Choice>("tune --space rows=1/8,columns=1/16" + kernel);
  EXPECT_EQ(choice.trials(), 4);
  EXPECT_EQ(choice.baseline().config().text(), "user:rows=1,columns=1");
  EXPECT_EQ(choice.problem().kernel().upload(), "");
  EXPECT_EQ(One<v1::Choice>("lookup" + kernel).match(), v1::MATCH_EXACT);
  EXPECT_EQ(One<v1::Choice>("lookup" + kernel + "0").match(), v1::MATCH_NONE);
  EXPECT_THAT(Hone("list").out, AllOf(HasSubstr("(n=40)@"), Not(HasSubstr("TFLOP"))));
  EXPECT_THAT(
      All<v1::BenchResult>("bench --config ROWS=4,columns=4 --space rows=64,columns=4..8" + kernel),
      SizeIs(3));
  EXPECT_THAT(Hone("trials --t4" + kernel).out,
              AllOf(HasSubstr(R"("configuration":{"rows":8,"columns":16})"),
                    HasSubstr(R"("invalidity":"correct","correctness":1)")));
  ASSERT_THAT(Hone("report -o r.html" + kernel), Exits(0));
  EXPECT_THAT(Read("r.html"), HasSubstr("Transpose&lt;rows, columns&gt;"));

  EXPECT_TRUE(One<v1::Choice>("pin" + kernel).pinned());
  EXPECT_THAT(Hone("tune --force" + kernel), Exits(1, "pinned"));
  ASSERT_THAT(Hone("export k.hone"), Exits(0));
  EXPECT_EQ(One<v1::Choice>("lookup --bundle k.hone" + kernel).binary_hash(), choice.binary_hash());
  EXPECT_THAT(Hone("import k.hone"), Exits(3, "from the bundle itself"));
  EXPECT_THAT(Hone("check"), Exits(0));
  ASSERT_THAT(Hone("backup b.db"), Exits(0));
  EXPECT_THAT(Hone("--local --db other.db restore b.db").out, HasSubstr("1 choice"));
  ASSERT_THAT(Hone("pin --release" + kernel), Exits(0));
  EXPECT_EQ(One<v1::Choice>("revoke" + kernel).match(), v1::MATCH_NONE);
  EXPECT_NE(One<v1::Choice>("tune --space rows=1/8,columns=1/16" + kernel).config().text(),
            choice.config().text());
}

TEST_F(UserKernel, NothingIsChosenWithoutASoundReference) {
  Save({.check = R"("Note": "")"});
  EXPECT_THAT(Hone("tune" + kKernel), Exits(2, "nothing says which outputs are right"));
  for (const auto& [body, error] :
       {std::pair("for (int i = 1; i < n; ++i) out[i] = in[i];",
                  "own trial: out[0] was not written"),
        std::pair("for (int i = 0; i < n; ++i) out[i] += in[i];", "declare it ReadWrite"),
        std::pair("for (int i = 0; i < n; ++i) out[i] = in[i + 1];", "own trial: out[99] is"),
        std::pair("__builtin_trap();", "the reference config does not run"),
        std::pair("\xe9t\xe9;", "the reference config does not compile: source")}) {
    Save({.body = body, .check = kByReference});
    EXPECT_THAT(Hone("tune" + kKernel), Exits(1, error));
    EXPECT_THAT(Hone("lookup" + kKernel), Exits(3));
  }
}

TEST_F(UserKernel, ASourceThatNeverCompilesEndsTheSearch) {
  Save({.body = "mistake;", .variants = "list(range(5000))"});
  EXPECT_THAT(Hone("tune" + kKernel), Exits(1, "'mistake' was not declared"));
  EXPECT_LT(Verdicts().size(), 200);
}

TEST_F(UserKernel, EveryCallSeesAnArrayInPlaceAsItWasGiven) {
  Save({.body =
            "if (out[0] != 0) __builtin_trap(); for (int i = 0; i < n; ++i) out[i] += 1 + in[i];",
        .out_access = "ReadWrite",
        .check = kByReference});
  for (const char* cache : {"cold", "warm"}) {
    const std::string kernel = absl::StrCat(kKernel, " --cache ", cache);
    ASSERT_THAT(Hone("tune" + kernel), Exits(0));
    EXPECT_THAT(
        All<v1::Trial>("trials" + kernel),
        AllOf(SizeIs(2), Each(testing::Property(&v1::Trial::outcome, v1::OUTCOME_VERIFIED))));
  }
}

TEST_F(UserKernel, AChoiceIsVerifiedAgainUnderATighterTolerance) {
  Save({.body = R"(for (int i = 0; i < n; ++i) out[i] = in[i] + VARIANT * 0.01f;
                   for (volatile int i = 0; VARIANT == 0 && i < 100000;) i = i + 1;)",
        .check = kByReference});
  const auto loose = One<v1::Choice>("tune --atol 0.1" + kKernel);
  EXPECT_EQ(loose.config().text(), "user:VARIANT=1");
  EXPECT_EQ(One<v1::Choice>("tune --atol 0.1" + kKernel).unix_ms(), loose.unix_ms());
  EXPECT_FALSE(One<v1::Choice>("lookup" + kKernel).stale());
  EXPECT_EQ(One<v1::Choice>("tune" + kKernel).config().text(), "user:VARIANT=0");
  EXPECT_THAT(Verdicts()["1"], StartsWith("OUTCOME_WRONG"));
  EXPECT_EQ(One<v1::Choice>("revoke" + kKernel).match(), v1::MATCH_NONE);
}

TEST_F(UserKernel, AChoiceThatIsProvedWrongIsNoLongerServed) {
  Save({.body = "for (int i = 0; i < n; ++i) out[i] = 2 * in[i] + 0.5f;", .variants = "[0]"});
  ASSERT_THAT(Hone("tune --atol 1" + kKernel), Exits(0));
  ASSERT_THAT(Hone("pin" + kKernel), Exits(0));
  EXPECT_THAT(Hone("tune" + kKernel), Exits(1, "verified with other data or tolerances"));
  ASSERT_THAT(Hone("pin --release" + kKernel), Exits(0));
  EXPECT_THAT(Hone("tune" + kKernel), Exits(1, "is 0.5 and should be 0"));
  EXPECT_THAT(Hone("lookup" + kKernel), Exits(3));
  EXPECT_THAT(Hone("check"), Exits(0));
  daemon_.reset();
  StartDaemon();
  EXPECT_THAT(Hone("lookup" + kKernel), Exits(3));
  EXPECT_THAT(Hone("tune --atol 1" + kKernel), Exits(0));
}

TEST_F(UserKernel, AConfigThatWasCalledOnceInItsTrialIsCheckedAfterItsRace) {
  Save({.body = R"(static bool has_run = false;
                   if (VARIANT == 1 && std::exchange(has_run, true)) return;
                   if (VARIANT == 1) usleep(300000);
                   for (int i = 0; i < n; ++i) out[i] = 2 * in[i];)",
        .variants = "[0, 1]",
        .head = "#include <unistd.h>\n#include <utility>"});
  ASSERT_THAT(Hone("tune" + kKernel), Exits(0));
  EXPECT_THAT(Hone("tune --space VARIANT=1" + kKernel), Exits(1, "no config in the search passed"));
  EXPECT_THAT(Verdicts()["1"], AllOf(StartsWith("OUTCOME_WRONG"), HasSubstr("was not written")));
}

TEST_F(UserKernel, EachConfigHasItsOwnStaticData) {
  Save({.body = R"(static const std::vector<float> ones(n, 1);
                   for (int i = 0; i < n; ++i) out[i] = Table::kFactors[n > 0] * ones[i] * in[i];)",
        .variants = "[0, 1, 2]",
        .head = "#include <vector>\n"
                "struct Table { static constexpr float kFactors[] = {VARIANT, 2 + VARIANT}; };"});
  EXPECT_EQ(One<v1::Choice>("tune" + kKernel).config().text(), "user:VARIANT=0");
  EXPECT_THAT(Verdicts()["1"], StartsWith("OUTCOME_WRONG"));
  EXPECT_THAT(Verdicts()["2"], StartsWith("OUTCOME_WRONG"));
}

TEST_F(UserKernel, HeadersAreSentAndTheDaemonReadsNoOtherFile) {
  std::filesystem::create_directory(folder_ / "parts");
  Write("parts/twice.h",
        "#pragma once\n#include \"two.h\"\n#include <vector>\n"
        "inline float Twice(float x) { return std::vector<float>{kTwo}[0] * x; }\n");
  Write("parts/two.h", "constexpr float kTwo = 2;\n");
  Save({.body = "for (int i = 0; i < n; ++i) out[i] = Twice(in[i]);",
        .variants = "[0]",
        .head = "#include \"parts/twice.h\"\n#include \"parts/twice.h\"\n#include <iostream>"});
  ASSERT_THAT(Hone("tune" + kKernel), Exits(0));
  Write("parts/two.h", "constexpr float kTwo = 3;\n");
  EXPECT_THAT(Hone("lookup" + kKernel), Exits(3));
  EXPECT_THAT(Hone("tune" + kKernel), Exits(1, "is 3 and should be 2"));

  Write("private.h", "#error the daemon's own words\n");
  Save({.variants = "[0]",
        .head = absl::StrCat("#define NAME \"", folder_.string(), "/private.h\"\n#include NAME")});
  const Finished refused = Hone("tune" + kKernel);
  EXPECT_THAT(refused, Exits(1, "only files that were sent"));
  EXPECT_THAT(refused.err, Not(HasSubstr("own words")));
}

TEST_F(UserKernel, BadFlagsNameTheirCause) {
  Save({});
  for (const auto& [flags, error] :
       {std::pair("tune --dtype f16", "describes a product"),
        std::pair("tune 8x8x8", "give no shape"), std::pair("tune --size m", "is not NAME=N"),
        std::pair("tune --size n=1", "given twice"),
        std::pair("tune --atol -1", "not a number from 0"),
        std::pair("tune --families cpu", "has none"),
        std::pair("tune --space other=1", "no parameter"),
        std::pair("tune --space variant=7", "not among"),
        std::pair("tune --reference VARIANT=7", "not among"),
        std::pair("bench --config x=1", "no parameter"),
        std::pair("tune --objective energy", "no energy counter")}) {
    EXPECT_THAT(Hone(flags + kKernel), Exits(2, error)) << flags;
  }
  EXPECT_THAT(Hone("tune --kernel k.json"), Exits(2, "\"n\""));
  EXPECT_THAT(Hone("tune 8x8x8 --size n=1"), Exits(2, "need --kernel"));
  Write("k.json", absl::StrReplaceAll(Read("k.json"), {{R"(, "AccessType": "WriteOnly")", ""}}));
  EXPECT_THAT(Hone("tune" + kKernel), Exits(2, "say WriteOnly"));
  Save({.language = "CUDA"});
  EXPECT_THAT(Hone("tune" + kKernel), Exits(2, "needs a GPU"));
}

TEST_F(UserKernel, TheLibraryLaunchesTheWinnerOnlyAsItWasVerified) {
  std::array<float, 100> answer{};
  for (size_t i = 0; i < answer.size(); ++i) answer[i] = 2 * static_cast<float>(i);
  Write("answer", std::string(reinterpret_cast<const char*>(answer.data()), sizeof answer));
  Save({.check = R"("ReferenceArguments": [
                      {"TargetName": "out", "FillType": "BinaryRaw", "DataSource": "answer"}])"});
  client::Client client({.server = address_});
  client::KernelOptions options = {.file = folder_ / "k.json", .sizes = {{"n", 100}}};
  client::TunedKernel kernel;
  EXPECT_EQ(client.LoadKernel(options, kernel).code, client::Status::kNotFound);
  alignas(16) std::array<float, 100> in{};
  alignas(16) std::array<float, 100> out{};
  std::iota(in.begin(), in.end(), 5);
  EXPECT_EQ(kernel.Launch({out.data(), in.data(), 100}).code, client::Status::kFailedPrecondition);

  const auto choice = One<v1::Choice>("tune" + kKernel);
  std::filesystem::remove(folder_ / "answer");
  ASSERT_EQ(client.LoadKernel(options, kernel).message, "");
  EXPECT_EQ(kernel.choice().config, choice.config().text());
  EXPECT_THAT(kernel.Launch({out.data(), in.data(), 99}).message, HasSubstr("was verified with"));
  EXPECT_THAT(kernel.Launch({out.data(), in.data(), 100.F}).message, HasSubstr("type int32"));
  EXPECT_THAT(kernel.Launch({out.data(), 1, 100}).message, HasSubstr("is an array"));
  EXPECT_THAT(kernel.Launch({out.data(), in.data()}).message, HasSubstr("takes 3 arguments"));
  EXPECT_THAT(kernel.Launch({out.data(), &out[48], 100}).message, HasSubstr("overlaps"));
  EXPECT_THAT(kernel.Launch({out.data(), &in[1], 100}).message, HasSubstr("multiple of 16"));
  EXPECT_EQ(out[99], 0);
  EXPECT_EQ(kernel.Launch({out.data(), in.data(), 100}).message, "");
  EXPECT_EQ(out[99], 208);

  const std::string name = choice.problem().kernel().name();
  ASSERT_THAT(Hone("export k.hone --kernel " + name), Exits(0));
  daemon_.reset();
  client::Client offline({.bundle = folder_ / "k.hone"});
  ASSERT_EQ(offline.LoadKernel({.name = name, .device = client::kCpu}, kernel).message, "");
  EXPECT_EQ(kernel.Launch({in.data(), out.data(), 100}).message, "");
  EXPECT_EQ(in[99], 416);
}

}  // namespace
}  // namespace hone::test
