// Every value of every knob, in every layout and type.
#include "tests/gpu/on_gpu.h"
#include "tests/rig/case_picker.h"

namespace hone::test {
namespace {

constexpr int kShards = 4;

class Sweep : public OnGpu {
 protected:
  using OnGpu::OnGpu;

  void ExpectFamilyIsRight(absl::string_view name) {
    const PickedCases picked = PickCases(**FindFamily(name), target(), Flags().wide, Flags().seed);
    EXPECT_THAT(picked.unused_values, testing::IsEmpty());
    int cases = 0;
    for (size_t i = shard(); i < picked.cases.size(); i += kShards, ++cases) {
      ExpectRight(picked.cases[i]);
    }
    std::cout << cases << " of " << picked.cases.size() << " cases\n";
  }
};

TEST_P(Sweep, Sm90) { ExpectFamilyIsRight("sm90"); }
TEST_P(Sweep, Sm80) { ExpectFamilyIsRight("sm80"); }
TEST_P(Sweep, Simt) { ExpectFamilyIsRight("simt"); }

HONE_RUN_ON_GPUS(Sweep, kShards);

using BlackwellSweep = OnBlackwell<Sweep>;
TEST_P(BlackwellSweep, Sm100) { ExpectFamilyIsRight("sm100"); }
HONE_RUN_ON_GPUS(BlackwellSweep, kShards);

}  // namespace
}  // namespace hone::test
