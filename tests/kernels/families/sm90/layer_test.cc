// sm90's rules, seeds and machine code for the products of a transformer layer.
#include "kernels/families/sm90/family.h"
#include "tests/kernels/families/clean_compile.h"
#include "tests/rig/epilogue_checks.h"

namespace hone {
namespace {

using testing::HasSubstr;

Target Hopper() { return TypicalTarget("sm_90a").value(); }

Problem ProblemOf(absl::string_view shape, absl::string_view parts, absl::string_view epilogue) {
  return TestProblem(shape,
                     absl::StrCat("constant: 'b' parts: '", parts, "' epilogue: '", epilogue, "'"));
}

std::vector<Problem> LayerAt(int m) {
  return {ProblemOf(absl::StrCat(m, "x6144x4096"), "4096,1024,1024", test::kNormAndRotation),
          ProblemOf(absl::StrCat(m, "x4096x14336"), "", test::kResidual),
          ProblemOf(absl::StrCat(m, "x28672x4096"), "14336,14336", test::kGate)};
}

TEST(Sm90Layers, ARuleSaysWhatDoesNotFit) {
  const auto error = [](const Problem& problem, const char* knobs) {
    return ErrorOf(Complete(problem, Hopper(), ParseConfig(absl::StrCat("sm90:", knobs)).value()));
  };
  EXPECT_THAT(error(ProblemOf("16x384x64", "192,192", ""), "tile=64x128x64,swap_ab=0"),
              HasSubstr("would span two of its parts"));
  EXPECT_THAT(error(ProblemOf("16x384x64", "190,194", ""), "stages=2"),
              HasSubstr("no tile suits the parts"));
  EXPECT_THAT(error(LayerAt(8)[0], "tile=128x8x64,swap_ab=1,consumers=2"),
              HasSubstr("rows 128 at a time; with consumers=2 it has 64"));
  EXPECT_THAT(
      error(ProblemOf("16x384x64", "", "D = acc.even * acc.odd"), "tile=64x16x64,swap_ab=1"),
      HasSubstr("needs swap_ab=0"));
}

TEST(Sm90Layers, AtSmallMOneOfTheFirstSeedsKeepsMostSmsStreaming) {
  constexpr size_t kFirstSeeds = 12;
  for (const int m : {1, 32}) {
    for (const Problem& problem : LayerAt(m)) {
      const std::vector<Estimate> seeds = RankedSeeds(Sm90Family(), problem, Hopper());
      int64_t most_blocks = 0;
      for (const Estimate& seed : std::span(seeds).first(std::min(kFirstSeeds, seeds.size()))) {
        const layout::Sm90Block block =
            Sm90Family().SettingsOf(problem, Hopper(), seed.config).block;
        most_blocks = std::max(most_blocks, ClusterTiles(problem, block) * block.ClusterBlocks());
        EXPECT_EQ(block.head_start, layout::HeadStart::kB);
      }
      EXPECT_GE(most_blocks, 96) << ToString(problem);
    }
  }
}

TEST(Sm90Layers, CompileWithoutSpills) {
  if (CompilerVersion("sm_90a").empty()) GTEST_SKIP() << "This build has no CUDA toolkit.";
  for (const Problem& problem : LayerAt(16))
    ExpectCleanCompile(problem, Hopper(), ParseConfig("sm90:tile=128x16x128,swap_ab=1").value());
  const Config wide = ParseConfig("sm90:tile=128x256x64,swap_ab=0").value();
  for (const Problem& problem : LayerAt(2048)) ExpectCleanCompile(problem, Hopper(), wide);
}

}  // namespace
}  // namespace hone
