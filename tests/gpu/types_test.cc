// Narrow types, scales and groups in each GPU family.
#include <gmock/gmock.h>

#include <random>

#include "kernels/families/registry.h"
#include "tests/gpu/on_gpu.h"
#include "tests/problems.h"
#include "tests/rig/hand_call.h"
#include "tests/rig/type_checks.h"

namespace hone::test {
namespace {

constexpr int kShards = 4;

class TypedProblems : public OnGpu {
 protected:
  using OnGpu::OnGpu;

  // `knobs_of` gives null where the family must refuse.
  void ExpectFamilyIsRight(absl::string_view name, const char* (*knobs_of)(const TypedCase&)) {
    for (size_t i = shard(); i < TypedCases().size(); i += kShards) {
      const TypedCase& each = TypedCases()[i];
      const Problem problem = TestProblem(each.shape, each.fields);
      if (knobs_of(each) == nullptr) {
        EXPECT_THAT(ErrorOf(Complete(problem, target(), {std::string(name)})),
                    testing::HasSubstr("cannot run this problem: "))
            << ToString(problem);
        continue;
      }
      const Config config = ParseConfig(absl::StrCat(name, ":", knobs_of(each))).value();
      ExpectRight({problem, Flags().wide ? Wandered(problem, config) : config});
    }
  }

 private:
  Config Wandered(const Problem& problem, Config config) {
    config = Complete(problem, target(), config).value();
    for (int step = 0; step < 24; ++step) {
      const std::vector<Config> around = Neighbours(problem, target(), config);
      config = around[random_() % around.size()];
    }
    return config;
  }

  std::mt19937 random_{Flags().seed};
};

TEST_P(TypedProblems, Sm90) {
  ExpectFamilyIsRight("sm90", [](const TypedCase& each) { return each.sm90; });
}
TEST_P(TypedProblems, Sm80) {
  ExpectFamilyIsRight("sm80", [](const TypedCase& each) { return each.sm80; });
}
TEST_P(TypedProblems, Simt) {
  ExpectFamilyIsRight("simt", [](const TypedCase& each) {
    return absl::StrContains(each.fields, "n/128") ? "tile=32x128x16" : "tile=32x32x16";
  });
}
HONE_RUN_ON_GPUS(TypedProblems, kShards);

using BlackwellTypedProblems = OnBlackwell<TypedProblems>;
TEST_P(BlackwellTypedProblems, Sm100) {
  ExpectFamilyIsRight("sm100", [](const TypedCase& each) { return each.sm100; });
}
HONE_RUN_ON_GPUS(BlackwellTypedProblems, kShards);

class Types : public OnGpu {
 protected:
  static const char* family() {
    return std::array{"sm90:tile=64x8x128,swap_ab=1,stages=2", "sm80", "simt:tile=8x32x32"}.at(
        shard());
  }
};

TEST_P(Types, EveryCodeConverts) { ExpectEveryCodeConverts(rig(), family()); }
TEST_P(Types, SumsKeepTheirBits) { ExpectSumsKeepTheirBits(rig(), family()); }
TEST_P(Types, GroupsKeepToTheirRows) {
  ExpectGroupsKeepToTheirRows(rig(), shard() == 0 ? "sm90" : family());
}
HONE_RUN_ON_GPUS(Types, 3);

class Indices : public OnGpu {
 protected:
  static const char* family() { return std::array{"sm90", "sm80", "simt"}.at(shard()); }
};

TEST_P(Indices, OutsideTouchNothing) { ExpectOutsideIndicesTouchNothing(rig(), family()); }
TEST_P(Indices, OfAnEmptyAGatherZeros) { ExpectAnEmptyAGathersZeros(rig(), family()); }
TEST_P(Indices, OfGroupsMayFall) { ExpectFallingOffsetsShareOutTheRows(rig(), family()); }
HONE_RUN_ON_GPUS(Indices, 3);

using BlackwellIndices = OnBlackwell<>;
TEST_P(BlackwellIndices, OutsideTouchNothing) { ExpectOutsideIndicesTouchNothing(rig(), "sm100"); }
TEST_P(BlackwellIndices, OfAnEmptyAGatherZeros) { ExpectAnEmptyAGathersZeros(rig(), "sm100"); }
TEST_P(BlackwellIndices, OfGroupsMayFall) { ExpectFallingOffsetsShareOutTheRows(rig(), "sm100"); }
HONE_RUN_ON_GPUS(BlackwellIndices, 1);

using BlackwellTypes = OnBlackwell<>;
TEST_P(BlackwellTypes, EveryCodeConverts) {
  ExpectEveryCodeConverts(rig(), "sm100:tile=128x16x64,swap_ab=1,stages=2");
}
TEST_P(BlackwellTypes, EveryBlockScaleCounts) { ExpectEveryBlockScaleCounts(rig(), "sm100"); }
TEST_P(BlackwellTypes, SumsKeepTheirBits) { ExpectSumsKeepTheirBits(rig(), "sm100"); }
TEST_P(BlackwellTypes, GroupsKeepToTheirRows) { ExpectGroupsKeepToTheirRows(rig(), "sm100"); }
TEST_P(BlackwellTypes, EveryMFrom0To33) {
  for (int m = 0; m <= 33; ++m) {
    for (const char* config :
         {"sm100:tile=64x24x32,swap_ab=0,stages=2", "sm100:tile=64x24x32,swap_ab=1,stages=2"})
      ExpectRight({TestProblem(absl::StrCat(m, "x24x40")), ParseConfig(config).value()});
  }
}
HONE_RUN_ON_GPUS(BlackwellTypes, 1);

using TypedEdges = OnGpu;

TEST_P(TypedEdges, NothingToSumGivesTheEpilogueOfZero) {
  ExpectScaledEpilogueOfZero(rig(), "simt");
}

TEST_P(TypedEdges, EveryBlockScaleCounts) {
  ExpectEveryBlockScaleCounts(rig(), "simt:tile=8x32x32");
}

TEST_P(TypedEdges, UnpromotedFp8SumsLoseBits) {
  const Problem problem =
      TestProblem("8x8x8192", "a_dtype: 'e5m2' numerics: 'fast' out_dtype: 'f32'");
  const HandCall call = {{{"A", [](int64_t, int64_t) { return 1.0 / 32; }},
                          {"B", [](int64_t, int64_t) { return 3.0; }}}};
  EXPECT_THAT(
      RunByHand(rig(), {problem, ParseConfig("sm90:tile=64x8x128,promote=none").value()}, call)
          .value()["D"],
      testing::Each(testing::Lt(768)));
}

TEST_P(TypedEdges, EveryMFrom1To65) {
  for (int m = 1; m <= 65; ++m) {
    const std::string shape = absl::StrCat(m, "x16x32");
    for (const char* fields :
         {"b_dtype: 's4' scaling: 'group:128'", "a_dtype: 'e4m3' scaling: 'block' groups: 3"}) {
      for (const char* config :
           {"sm90:tile=64x24x128,swap_ab=1,stages=2", "sm80:tile=16x16x128,warps=1x1x1,stages=2"}) {
        ExpectRight({TestProblem(shape, fields), ParseConfig(config).value()});
      }
    }
  }
}

TEST_P(TypedEdges, TheLinearPresetIgnoresNanThatZeroMultiplies) {
  const Problem problem =
      TestProblem("8x16x32", "a_dtype: 'e4m3' scaling: 'row' groups: 1 epilogue: 'linear'");
  for (const char* family : {"sm90", "sm80", "simt"}) {
    for (const bool of_a : {false, true}) {
      const HandCall call = {.inputs = {{"A", All(of_a ? kNotANumber : 1)},
                                        {"B", All(1)},
                                        {"C", All(of_a ? 16 : kNotANumber)},
                                        {"a_scale", All(2)},
                                        {"b_scale", All(0.25)},
                                        {"offsets", All(8)}},
                             .alpha = of_a ? 0.0 : 1,
                             .beta = of_a ? 1.0 : 0};
      EXPECT_THAT(RunByHand(rig(), {problem, {family}}, call).value()["D"], testing::Each(16))
          << family;
    }
  }
}

TEST_P(TypedEdges, SimtSumsInF16WhenFast) {
  ExpectRight({TestProblem("72x88x300", "a_dtype: 'f16' numerics: 'fast'"),
               ParseConfig("simt:tile=32x64x16,sums=f16").value()});
  ExpectRight(
      {TestProblem("72x88x300", "a_dtype: 'f16' numerics: 'fast' layout: 'crc' epilogue: 'bias'"),
       ParseConfig("simt:tile=64x64x8,thread_tile=8x8,sums=f16").value()});
}

HONE_RUN_ON_GPUS(TypedEdges, 1);

}  // namespace
}  // namespace hone::test
