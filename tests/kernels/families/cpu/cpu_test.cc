#include "kernels/families/cpu/vectors.cuh"
#include "kernels/reference/elements.cuh"
#include "kernels/runtime/drivers/host_cpu.h"
#include "tests/problems.h"
#include "tests/rig/case_picker.h"
#include "tests/rig/epilogue_checks.h"
#include "tests/rig/moe_checks.h"
#include "tests/rig/random_epilogue.h"
#include "tests/rig/type_checks.h"

namespace hone::test {
namespace {

Rig CpuRig(const std::string& arch = HostArch()) {
  return Rig::On(OpenCpuTestbed(), TypicalTarget(arch).value());
}

constexpr int kShards = 2;
using CpuSweep = testing::TestWithParam<int>;

// The first cases hold every value of every knob. Later ones only add pairs.
TEST_P(CpuSweep, MatchesTheReference) {
  constexpr size_t kMaxCases = 24;
  Rig rig = CpuRig();
  const std::vector<Case> cases = PickCases(**FindFamily("cpu"), rig.target(), false, 1).cases;
  ASSERT_GE(cases.size(), kMaxCases);
  for (size_t i = GetParam(); i < kMaxCases; i += kShards) {
    EXPECT_EQ(rig.Check(cases[i]).fault, "") << ToString(cases[i]);
  }
}

TEST_P(CpuSweep, RandomEpiloguesMatchTheReference) {
  Rig rig = CpuRig();
  for (unsigned seed = GetParam(); seed < 16; seed += kShards) {
    const Case each = PickCase(**FindFamily("cpu"), rig.target(), RandomEpilogue(seed), seed);
    EXPECT_EQ(rig.Check(each).fault, "") << ToString(each);
  }
}

TEST_P(CpuSweep, NarrowTypesScalesAndGroupsMatchTheReference) {
  Rig rig = CpuRig();
  for (size_t i = GetParam(); i < TypedCases().size(); i += kShards) {
    const Case each = {TestProblem(TypedCases()[i].shape, TypedCases()[i].fields),
                       ParseConfig("cpu:tile=32x64x64,register_tile=3x2").value()};
    EXPECT_EQ(rig.Check(each).fault, "") << ToString(each);
  }
}

INSTANTIATE_TEST_SUITE_P(Shards, CpuSweep, testing::Range(0, kShards));

TEST(Cpu, KeepsThePromisesOfTypesAndGroups) {
  Rig rig = CpuRig();
  for (const auto expect :
       {ExpectEveryCodeConverts, ExpectSumsKeepTheirBits, ExpectGroupsKeepToTheirRows,
        ExpectFallingOffsetsShareOutTheRows, ExpectOutsideIndicesTouchNothing,
        ExpectAnEmptyAGathersZeros, ExpectScaledEpilogueOfZero}) {
    expect(rig, "cpu:register_tile=1x1");
  }
}

TEST(Cpu, RunsLayersOfExperts) {
  Rig rig = CpuRig();
  const char* const config = "cpu:up.register_tile=1x1,down.register_tile=1x1";
  ExpectAnyRoutingIsRight(rig, config);
  ExpectATokenIgnoresItsBatch(rig, config);
  for (const char* shape : {"0x272x136", "23x272x136"}) {
    const Problem problem = TestProblem(shape,
                                        "b_dtype: 'e4m3' scaling: 'block' quantise: 'on' groups: 4 "
                                        "topk: 3 all_groups: 6 down_bias: 'on' epilogue: 'swiglu'");
    EXPECT_EQ(rig.Check({problem, ParseConfig(config).value()}).fault, "") << shape;
  }
}

TEST(Cpu, TakesEmptyTinyAndBatchedProblems) {
  Rig rig = CpuRig();
  std::vector<Problem> problems = {TestProblem("0x9x9"), TestProblem("9x0x9"),
                                   TestProblem("9x70x0"), TestProblem("16x16x8", "batch: 65536")};
  for (int m = 1; m <= 65; ++m)
    problems.push_back(TestProblem(absl::StrCat(m, "x", 66 - m, "x33")));
  for (const Problem& problem : problems) {
    EXPECT_EQ(rig.Check({problem, {"cpu"}}).fault, "") << ToString(problem);
  }
}

TEST(Cpu, EpiloguesKeepTheirPromises) {
  Rig rig = CpuRig();
  ExpectEpiloguePromises(rig, "cpu:tile=32x64x64");
  ExpectEpilogueOfZero(rig, "cpu");
}

TEST(Cpu, RunsALayersProducts) {
  Rig rig = CpuRig();
  ExpectLayerPromises(rig, "cpu:tile=32x64x64");
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"37x150x70", "parts: '70,3,41,36' layout: 'rrc'", ""},
      {"37x150x70", "parts: '70,3,77' ldb: 75", ""},
      {"37x96x70", "parts: '50,14,32' layout: 'rrr'", kRotation},
      {"37x150x70", "parts: '75,75'", kGate},
      {"5x384x70", "parts: '128,128,128'", kNormAndRotation},
      {"40x64x32", "groups: 3 scatter: 'on' a_dtype: 'e4m3' scaling: 'row'", kRotation}};
  for (const auto& [shape, fields, text] : cases) {
    const Case each = {TestProblem(shape, absl::StrCat(fields, " epilogue: '", text, "'")),
                       ParseConfig("cpu:tile=32x64x64,register_tile=3x2").value()};
    EXPECT_EQ(rig.Check(each).fault, "") << ToString(each);
  }
}

TEST(Cpu, FunctionsKeepTheirBounds) {
  Rig rig = CpuRig();
  for (const char* type : {"bf16", "f32", "f64"}) ExpectFunctionsWithinBounds(rig, "cpu", type);
}

TEST(Cpu, RunsOnOlderInstructionSets) {
  if (HostArch() < "x86-64-v3") GTEST_SKIP() << "This host lacks AVX2.";
  for (const char* arch : {"x86-64", "x86-64-v3"}) {
    const Problem problem = TestProblem("45x70x300", "a_dtype: 'f16'");
    EXPECT_EQ(CpuRig(arch).Check({problem, {"cpu"}}).fault, "") << arch;
  }
}

TEST(Cpu, RefusesMoreSumsThanRegisters) {
  EXPECT_THAT(
      ErrorOf(Complete(TestProblem("8x8x8"), TypicalTarget("x86-64-v3").value(),
                       {"cpu", {{"register_tile", "6x4"}}})),
      testing::HasSubstr("needs 29 vector registers; x86-64-v3 has 16; try register_tile="));
}

// Every 16-bit value, and the floats at and beside each tie between two of them.
template <typename Half>
void ExpectConversionsToMatch(reference::Type type, unsigned tie) {
  using Convert = cpu::Convert<4>;
  for (unsigned bits = 0; bits <= 0xffff; ++bits) {
    const Half halves[4] = {{static_cast<device::U16>(bits)}};
    const auto wide = reference::BitCast<unsigned>(Convert::Load(halves)[0]);
    ASSERT_EQ(wide, reference::BitCast<unsigned>(reference::Decode<float>(type, bits)));
    const Convert::Words near = Convert::Words{0, tie - 1, tie, tie + 1} + wide;
    const auto floats = reference::BitCast<Convert::Floats>(near);
    Half narrow[4];
    Convert::Store(narrow, floats);
    for (int i = 0; i < 4; ++i) {
      if (std::isnan(floats[i])) {
        ASSERT_EQ(narrow[i].bits, 0x7fff);
      } else {
        ASSERT_EQ(narrow[i].bits, reference::Encode(type, floats[i])) << floats[i];
      }
    }
  }
}

TEST(Cpu, ConvertsHalvesAsTheReferenceDoes) {
  ExpectConversionsToMatch<device::BF16>(reference::Type::kBF16, 1 << 15);
  ExpectConversionsToMatch<device::F16>(reference::Type::kF16, 1 << 12);
}

}  // namespace
}  // namespace hone::test
