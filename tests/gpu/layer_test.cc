// What a transformer layer's products need: B in parts, row sums, partners and periods.
#include <array>

#include "tests/gpu/on_gpu.h"
#include "tests/problems.h"
#include "tests/rig/case_picker.h"
#include "tests/rig/epilogue_checks.h"

namespace hone::test {
namespace {

// The same case with its B cut in two, at the column nearest the middle that its config allows.
Case InParts(const Case& whole, const Target& target) {
  v1::Problem message = ToProto(whole.problem);
  if (!whole.problem.b.column_major) message.clear_ldb();
  for (int first = message.n() / 2; first < message.n(); ++first) {
    message.set_parts(absl::StrCat(first, ",", message.n() - first));
    const absl::StatusOr<Problem> problem = ProblemFromProto(message);
    if (!problem.ok()) break;
    if ((*FindFamily(whole.config.family))->Resolve(*problem, target, whole.config).ok() &&
        (*FindFamily(whole.config.family))->Accepts(*problem, target).ok()) {
      return {*problem, whole.config, whole.cores};
    }
  }
  return whole;
}

class Layers : public OnGpu {
 protected:
  using OnGpu::OnGpu;

  void ExpectEachIsRight(absl::string_view shape, absl::string_view fields,
                         absl::string_view epilogue, const std::vector<const char*>& configs) {
    const Problem problem = TestProblem(shape, absl::StrCat(fields, " epilogue: '", epilogue, "'"));
    for (const char* config : configs) ExpectRight({problem, ParseConfig(config).value()});
  }
};

TEST_P(Layers, Sm90KeepsThePromises) {
  ExpectLayerPromises(rig(), "sm90:tile=64x32x64,swap_ab=0");
  ExpectLayerPromises(rig(), "sm90:tile=32x64x64,swap_ab=1");
}

TEST_P(Layers, SimtKeepsThePromises) { ExpectLayerPromises(rig(), "simt"); }

TEST_P(Layers, PartsAreReadInPlace) {
  ExpectEachIsRight("72x280x200", "parts: '128,64,64,24' ldb: 208 constant: 'b'", "",
                    {"sm90:tile=64x32x64,swap_ab=0,stages=2,cluster=2x1",
                     "sm90:tile=64x24x64,swap_ab=1,stages=2,split_k=2",
                     "sm90:tile=64x64x64,swap_ab=1,stages=2,cluster=2x2,head_start=setup"});
  ExpectEachIsRight("72x216x200", "parts: '128,64,24' layout: 'rrr'", "",
                    {"sm90:tile=64x32x64,swap_ab=0", "sm90:tile=64x16x64,swap_ab=1"});
  ExpectEachIsRight("40x192x72", "parts: '32,96,64'", "swiglu", {"sm90:tile=64x64x64,swap_ab=0"});
}

TEST_P(Layers, PartsAreJoinedWhereTheyCannotBe) {
  for (const char* fields : {"parts: '37,3,50' align: 2", "parts: '37,3,50' layout: 'rrr'"})
    ExpectEachIsRight("40x90x75", fields, "", {"simt", "sm80:tile=32x32x64"});
}

TEST_P(Layers, QueriesKeysAndValues) {
  ExpectEachIsRight(
      "19x192x1100", "parts: '64,64,64' constant: 'b' lda: 1104 ldb: 1104", kRotation,
      {"sm90:tile=8x64x128,swap_ab=0,split_k=2", "sm90:tile=64x64x64,swap_ab=0,schedule=ping_pong",
       "sm90:tile=64x8x128,swap_ab=1,split_k=3", "sm90:tile=64x24x64,swap_ab=1,store=direct",
       "sm80", "simt"});
  ExpectEachIsRight("19x384x1024", "parts: '128,128,128' constant: 'b'", kNormAndRotation,
                    {"sm90:tile=16x128x128,swap_ab=0,split_k=4", "sm90:tile=128x16x64,swap_ab=1",
                     "sm90:tile=128x8x128,swap_ab=1,split_k=4", "simt"});
  ExpectEachIsRight("150x768x192", "parts: '256,256,256'", kNormAndRotation,
                    {"sm90:tile=128x256x64,swap_ab=0", "sm90:tile=256x40x64,swap_ab=1"});
}

TEST_P(Layers, PartnersWithinAGroupOfColumns) {
  for (const char* text : {"D = acc + acc[n^1] * g[n^1%16]", "D = acc + acc[n^4] * g[n^4]"}) {
    ExpectEachIsRight(
        "19x72x64", "", text,
        {"sm90:tile=64x32x64,swap_ab=0", "sm90:tile=64x16x64,swap_ab=1", "sm80", "simt"});
  }
}

TEST_P(Layers, OutputAndDown) {
  ExpectEachIsRight("19x200x520", "constant: 'b'", kResidual,
                    {"sm90:tile=8x32x128,swap_ab=0", "sm90:tile=64x8x128,swap_ab=1,split_k=2",
                     "sm90:tile=128x24x64,swap_ab=1,store=direct"});
}

TEST_P(Layers, GateAndUp) {
  ExpectEachIsRight("19x400x1024", "parts: '200,200' constant: 'b'", kGate,
                    {"sm90:tile=8x112x128,swap_ab=0", "sm90:tile=64x8x128,swap_ab=1,split_k=2",
                     "sm90:tile=128x32x64,swap_ab=1,cluster=1x2", "simt"});
  ExpectEachIsRight(
      "19x400x136", "layout: 'rrr'",
      "z = (acc.lo + bias.lo[n]) * (acc.hi + x.hi[m,n]); s[m,n/32] = max(abs(z)); D = z / (s + 1)",
      {"sm90:tile=128x16x64,swap_ab=1,schedule=ping_pong"});
}

TEST_P(Layers, RandomConfigsOfSm90) {
  const std::array texts = {kRotation, kResidual, kGate, kNormAndRotation};
  for (unsigned i = 0; i < (Flags().wide ? 80 : texts.size()); ++i) {
    const Case whole =
        PickCase(**FindFamily("sm90"), target(), texts[i % texts.size()], 1000 * Flags().seed + i);
    ExpectRight(InParts(whole, target()));
  }
}

TEST_P(Layers, WarpsShareTheRowSumsOfAWideSwappedTile) {
  ExpectEachIsRight("150x144x520", "", "D = acc * sum(s[m,k/4]) + g[m] * sum(t[m,k/128])",
                    {"sm90:tile=16x72x64,swap_ab=1", "sm90:tile=128x136x64,swap_ab=1",
                     "sm90:tile=64x40x64,swap_ab=1,schedule=ping_pong",
                     "sm90:tile=64x64x64,swap_ab=1,split_k=4"});
  ExpectEachIsRight("70x256x512", "b_dtype: 's4' scaling: 'group:128'", kGate,
                    {"sm90:tile=128x48x256,swap_ab=1,schedule=sliced"});
  ExpectEachIsRight("130x200x256", "groups: 3 gather: 9", kGate, {"sm90:tile=64x56x64,swap_ab=1"});
}

TEST_P(Layers, RowSumsFitBesideTheLargestTiles) {
  ExpectEachIsRight("300x256x512", "a_dtype: 'e4m3' scaling: 'block'", kGate,
                    {"sm90:tile=256x128x128,swap_ab=0"});
  ExpectEachIsRight("265x200x272", "a_dtype: 'e4m3' scaling: 'row'", "D = acc * sum(s[m,k/4])",
                    {"sm90:tile=256x128x128,swap_ab=0", "sm90:tile=128x192x128,swap_ab=0"});
}

TEST_P(Layers, ATailIsFinishedWithItsRowSums) {
  const std::string fields = absl::StrCat("parts: '128,128' epilogue: '", kRotation, "'");
  ExpectRight({TestProblem("9x256x1024", fields),
               ParseConfig("sm90:tile=64x16x64,swap_ab=1,split_tail=4").value(), 3});
  ExpectRight({TestProblem("45x256x1024", fields),
               ParseConfig("sm90:tile=64x48x64,swap_ab=1,split_tail=4").value(), 3});
}

TEST_P(Layers, EachTileGathersWholeStepsAndARaggedOne) {
  ExpectEachIsRight(
      "300x24x299", "groups: 2 gather: 41 lda: 304 ldb: 304", "",
      {"sm90:tile=64x24x32,swap_ab=1,stages=2", "sm90:tile=64x8x256,swap_ab=1,stages=2",
       "sm90:tile=64x24x128,swap_ab=1,stages=2,blocks_per_sm=3",
       "sm90:tile=192x24x64,swap_ab=0,stages=2",
       "sm90:tile=64x24x128,swap_ab=0,stages=2,smem_swizzle=32",
       "sm90:tile=64x16x64,swap_ab=1,stages=2,smem_swizzle=none,split_k=2"});
}

TEST_P(Layers, WithGroupsAndScales) {
  ExpectEachIsRight("70x96x256", "groups: 3 scatter: 'on' a_dtype: 'e4m3' scaling: 'row'",
                    kRotation,
                    {"sm90:tile=64x32x128,swap_ab=0", "sm90:tile=64x16x128,swap_ab=1", "simt"});
  ExpectEachIsRight("70x200x256", "groups: 3 gather: 9 a_dtype: 'e4m3' scaling: 'row'", kGate,
                    {"sm90:tile=64x16x128,swap_ab=1"});
  ExpectEachIsRight("70x200x256", "groups: 3 scatter: 'on' a_dtype: 'e4m3' scaling: 'block'",
                    kResidual, {"sm90:tile=64x16x128,swap_ab=1"});
}

HONE_RUN_ON_GPUS(Layers, 1);

using BlackwellLayers = OnBlackwell<Layers>;

TEST_P(BlackwellLayers, RowSumsAndPeriods) {
  ExpectEachIsRight("72x136x520", "", "D = acc * sum(s[m,k/4]) + x[m,n%64] + n % 3",
                    {"sm100:tile=128x64x64,swap_ab=0", "sm100:tile=128x32x64,swap_ab=1",
                     "sm100:tile=128x48x64,swap_ab=1"});
}

HONE_RUN_ON_GPUS(BlackwellLayers, 1);

}  // namespace
}  // namespace hone::test
