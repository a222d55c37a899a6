#include "tests/gpu/on_gpu.h"
#include "tests/problems.h"
#include "tests/rig/case_picker.h"
#include "tests/rig/epilogue_checks.h"
#include "tests/rig/random_epilogue.h"

namespace hone::test {
namespace {

constexpr int kShards = 4;

class RandomEpilogues : public OnGpu {
 protected:
  using OnGpu::OnGpu;

  void ExpectFamilyIsRight(absl::string_view name, unsigned count) {
    if (Flags().wide) count *= 10;
    for (unsigned i = shard(); i < count; i += kShards) {
      const unsigned seed = 1000 * Flags().seed + i;
      const std::string text = RandomEpilogue(seed, /*may_have_partners=*/name != "sm100");
      ExpectRight(PickCase(**FindFamily(name), target(), text, seed));
    }
  }
};

TEST_P(RandomEpilogues, Sm90) { ExpectFamilyIsRight("sm90", 20); }
TEST_P(RandomEpilogues, Sm80) { ExpectFamilyIsRight("sm80", 8); }
TEST_P(RandomEpilogues, Simt) { ExpectFamilyIsRight("simt", 12); }

HONE_RUN_ON_GPUS(RandomEpilogues, kShards);

using BlackwellRandomEpilogues = OnBlackwell<RandomEpilogues>;
TEST_P(BlackwellRandomEpilogues, Sm100) { ExpectFamilyIsRight("sm100", 8); }
HONE_RUN_ON_GPUS(BlackwellRandomEpilogues, kShards);

using Epilogues = OnGpu;

TEST_P(Epilogues, Sm90KeepsThePromises) {
  ExpectEpiloguePromises(rig(), "sm90:tile=64x64x64,swap_ab=0");
}

TEST_P(Epilogues, Sm80KeepsThePromises) { ExpectEpiloguePromises(rig(), "sm80:tile=32x32x64"); }

TEST_P(Epilogues, SimtKeepsThePromises) {
  ExpectEpiloguePromises(rig(), "simt");
  ExpectEpilogueOfZero(rig(), "simt");
}

TEST_P(Epilogues, FunctionsKeepTheirBounds) {
  for (const char* type : {"bf16", "f32", "f64"}) ExpectFunctionsWithinBounds(rig(), "simt", type);
}

// Between them, they have every kind of input, output and reduction.
constexpr const char* kKinds[] = {
    "D = relu(acc * scale[m] + bias[n]) + C[m,n]; r[m] = sum(D); c[n] = max(D); "
    "all[] = sum(D * D)",
    "z = relu(acc.lo) * acc.hi; s[m,n/8] = max(abs(z)); D: e4m3 = z * 448 / (s + 1)"};

TEST_P(Epilogues, EachKindWithEachPath) {
  const std::pair<const char*, const char*> paths[] = {
      {"constant: 'b'", "tile=64x32x64,head_start=b"},
      {"constant: 'b'", "tile=64x32x64,head_start=setup"},
      {"", "tile=64x32x64,schedule=ping_pong"},
      {"", "tile=64x32x64,blocks_per_sm=2"},
      {"align: 2", "tile=64x32x64"}};
  for (const auto& [fields, knobs] : paths) {
    for (const char* kind : kKinds) {
      ExpectRight({TestProblem("144x96x520", absl::StrCat(fields, " epilogue: '", kind, "'")),
                   ParseConfig(absl::StrCat("sm90:stages=2,", knobs)).value()});
    }
  }
}

TEST_P(Epilogues, EachKindWithEachWayOfSplittingK) {
  int turn = 0;
  for (const int parts : {2, 3, 4, 6, 8}) {
    for (const char* kind : kKinds) {
      const Problem problem = TestProblem("144x96x520", absl::StrCat("epilogue: '", kind, "'"));
      const char* tile = ++turn % 4 < 2 ? "128x64x64" : "256x32x32";
      ExpectRight(
          {problem,
           ParseConfig(absl::StrCat("sm90:tile=", tile, ",stages=2,split_k=", parts)).value()});
    }
  }
}

TEST_P(Epilogues, AtomicsStartFromDirtyMemory) {
  const Problem problem = TestProblem("200x136x64",
                                      "numerics: 'fast' batch: 2 epilogue: 'D = acc; r[m] = "
                                      "min(acc); c[n] = max(-abs(acc)); all[] = sum(acc > 0)'");
  for (const char* config : {"sm90:tile=64x64x64,swap_ab=0,reduce=atomic",
                             "sm90:tile=128x24x64,swap_ab=1,reduce=atomic"}) {
    ExpectRight({problem, ParseConfig(config).value()});
  }
}

TEST_P(Epilogues, EveryPointerMovedByOneElement) {
  const Problem problem = TestProblem(
      "72x80x88", "align: 2 epilogue: 'D = (acc + bias[n]) * scale[] + C[m,n]; s[m] = sum(D)'");
  for (const char* config : {"sm90:tile=64x64x64", "simt"})
    ExpectRight({problem, ParseConfig(config).value()});
}

HONE_RUN_ON_GPUS(Epilogues, 1);

using BlackwellEpilogues = OnBlackwell<>;

TEST_P(BlackwellEpilogues, Sm100KeepsThePromises) {
  ExpectEpiloguePromises(rig(), "sm100:tile=64x64x64,swap_ab=0");
}

TEST_P(BlackwellEpilogues, EachKindInAPair) {
  for (const char* kind : kKinds) {
    ExpectRight({TestProblem("300x96x136", absl::StrCat("overlap: 'on' epilogue: '", kind, "'")),
                 ParseConfig("sm100:tile=128x64x64,cluster=2x1,stages=2").value()});
  }
  ExpectRight(
      {TestProblem(
           "72x300x64",
           "numerics: 'fast' batch: 2 epilogue: 'D = acc; r[m] = min(acc); all[] = sum(acc > 0)'"),
       ParseConfig("sm100:tile=128x32x64,swap_ab=1,cluster=2x1,reduce=atomic").value()});
}

HONE_RUN_ON_GPUS(BlackwellEpilogues, 1);

}  // namespace
}  // namespace hone::test
