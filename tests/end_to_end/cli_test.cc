// What a user sees of the verbs.
#include <csignal>

#include "absl/strings/str_cat.h"
#include "client/workloads/csv.h"
#include "tests/end_to_end/harness.h"

namespace hone::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;
using Cli = EndToEnd;

TEST_F(Cli, EveryHelpHasAnExample) {
  const Finished overview = Hone("--help");
  EXPECT_THAT(overview, Exits(0));
  for (const char* verb :
       {"devices", "tune", "lookup", "bench", "trials", "knobs", "explain", "presets", "compile",
        "run", "list", "jobs", "cancel", "presets", "backup", "restore", "check"}) {
    EXPECT_THAT(overview.out, HasSubstr(absl::StrCat("\n  ", verb, " ")));
    EXPECT_THAT(Hone(absl::StrCat(verb, " --help")).out,
                HasSubstr(absl::StrCat("Example:\n  hone ", verb)));
  }
  EXPECT_THAT(Hone("--version").out, StartsWith("hone "));
}

TEST_F(Cli, AWorkloadEndsWithATableAndTheGeometricMean) {
  StartDaemon();
  Write("model.csv", "Name;M;N;K\r\nup;8;64;32\r\ndown;8;32;64\r\nup again;8;64;32\r\n");
  const Finished finished = Hone("tune --workload model.csv --dtype f32 --budget 100ms");
  EXPECT_THAT(finished, Exits(0, "2/2  8x32x64 --dtype f32  "));
  const std::string figures = R"( --dtype f32 +[0-9.,]+ us +[0-9.]+ +[0-9.]+ +[0-9.,]+ us +)"
                              R"([0-9.]+x \[[0-9.]+, [0-9.]+\]  cpu:)";
  EXPECT_THAT(
      Lines(finished.out),
      ElementsAre(ContainsRegex("^name +problem +time +TFLOP/s +GB/s +baseline +speed-up"),
                  ContainsRegex("^up.up again +8x64x32" + figures),
                  ContainsRegex("^down +8x32x64" + figures),
                  ContainsRegex("^Baseline: openblas. Geometric mean .* 2 problems: [0-9.]+x"),
                  StartsWith("Time saved, with each run as often as its count: ")));
  EXPECT_EQ(All<v1::Choice>("list").size(), 2);

  const std::string csv = Hone("trials 8x64x32 --dtype f32 --csv").out;
  CsvReader reader(csv, ',');
  size_t rows = 0;
  for (; !reader.done(); ++rows) EXPECT_EQ(reader.NextRow()->size(), 8);
  EXPECT_EQ(rows, 1 + All<v1::Trial>("trials 8x64x32 --dtype f32").size());
}

TEST_F(Cli, LooksUpMoreProblemsThanOneCallHolds) {
  StartDaemon();
  std::string shapes = "m,n,k\n";
  for (int m = 0; m < 2500; ++m) absl::StrAppend(&shapes, m, ",8,8\n");
  Write("shapes.csv", shapes);
  const Finished finished = Hone("lookup --workload shapes.csv --json");
  EXPECT_THAT(finished, Exits(3, "no choice for 2,500 problems"));
  const std::vector<std::string> lines = Lines(finished.out);
  ASSERT_EQ(lines.size(), 2500);
  for (int m = 0; m < 2500; ++m) {
    ASSERT_THAT(lines[m], StartsWith(absl::StrCat(R"({"problem":{"m":)", m, ",")));
  }
}

TEST_F(Cli, LocalKeepsItsChoicesInTheDatabase) {
  const Finished tuned = Hone("--local --db my/own.db --json tune 8x8x8 --device cpu --trials 2");
  EXPECT_THAT(tuned, Exits(0));
  EXPECT_THAT(tuned.err, IsEmpty());
  EXPECT_EQ(Hone("lookup 8x8x8 --device cpu --json --local --db my/own.db").out, tuned.out);
  ExpectRunIsRight("8x8x8", "--device cpu --local --db my/own.db");
  EXPECT_THAT(Hone("--local lookup 8x8x8 --device cpu"), Exits(3));
  EXPECT_TRUE(std::filesystem::exists(database_));
}

TEST_F(Cli, CtrlCLeavesALocalDatabaseWithNoJobToResume) {
  Write("shapes.csv", "m,n,k,count\n0,8,8,10\n64,64,64,1\n65,64,64,1\n");
  const auto tune = StartHone("--local tune --workload shapes.csv --device cpu --exhaustive");
  ASSERT_TRUE(Eventually([&] { return !tune->Err().empty(); }));
  tune->Signal(SIGINT);
  EXPECT_THAT(tune->Wait(), Exits(128 + SIGINT, "cancelled"));
  EXPECT_THAT(tune->Out(), HasSubstr("0x8x8"));
  EXPECT_THAT(All<v1::Job>("--local jobs"), IsEmpty());
}

TEST_F(Cli, FindsTheSocketBesideTheDefaultDatabase) {
  StartDaemon("--listen unix:" + (folder_ / "hone/honed.sock").string());
  ASSERT_TRUE(std::filesystem::exists(folder_ / "hone/honed.sock"));
  environment_["HONE_SERVER"] = "";
  EXPECT_EQ(One<v1::Device>("devices").id(), "cpu");
}

TEST_F(Cli, KnobsAndExplainNeedNoDaemon) {
  const Finished knobs = Hone("knobs 4096x4096x4096");
  EXPECT_THAT(knobs, Exits(0));
  EXPECT_THAT(knobs.out,
              AllOf(HasSubstr("sm90 on sm_90a\n"), HasSubstr("\nstages "), StartsWith("cpu on ")));
  EXPECT_THAT(Lines(Hone("--json knobs 8x8x8 --arch cpu").out),
              ElementsAre(StartsWith(R"({"family":"cpu","arch":)")));

  const std::string explain = "explain 4096x4096x4096 --config sm90:tile=128x256x64,stages=";
  EXPECT_THAT(Hone(explain + "4"), Exits(0));
  EXPECT_THAT(Hone(explain + "9"), AllOf(Exits(2, "232,448"), Exits(2, "try stages=4")));
}

TEST_F(Cli, CompilesForACpu) {
  EXPECT_THAT(Hone("compile 64x64x64 --arch cpu -o gemm.so"), Exits(0, "Wrote cpu:"));
  EXPECT_THAT(Read("gemm.so"), StartsWith("\177ELF"));
  EXPECT_THAT(Hone("compile 64x64x64 --config sm90 --emit source -o gemm.cu"), Exits(0));
  EXPECT_THAT(Read("gemm.cu"), HasSubstr("#include \"kernels/families/sm90/"));
}

TEST_F(Cli, CompilesForAGpuWithoutOne) {
  if (HONE_HAS_CUDA == 0) GTEST_SKIP() << "This build has no CUDA toolkit.";
  const std::string compile = "compile 256x256x256 --config sm90 --arch sm_90a ";
  EXPECT_THAT(Hone(compile + "--emit ptx -o gemm.ptx"), Exits(0));
  EXPECT_THAT(Read("gemm.ptx"), HasSubstr("wgmma.mma_async"));
  EXPECT_THAT(Hone(compile + "-o gemm.cubin"), Exits(0, " registers, 0 bytes spilled"));
  EXPECT_THAT(Read("gemm.cubin"), StartsWith("\177ELF"));
}

TEST_F(Cli, RunsAConfigWithNoDaemon) {
  const std::string flags = "--config cpu --device cpu";
  ExpectRunIsRight("5x7x0 --dtype f64", flags);
  for (const char* folder : {"first", "second"}) {
    const Finished finished = Hone(absl::StrCat("run 9x9x9 ", flags, " --outputs ", folder));
    EXPECT_THAT(finished.out, StartsWith("Ran 9x9x9 on device cpu with cpu:"));
  }
  EXPECT_EQ(Read("first/D.bin").size(), 9 * 9 * 2);
  EXPECT_EQ(Read("first/D.bin"), Read("second/D.bin"));
}

}  // namespace
}  // namespace hone::test
