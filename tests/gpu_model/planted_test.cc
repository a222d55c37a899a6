// One bug at a time, planted in a copy of the real kernels' headers. The model must name it under
// every kind of schedule.
#include <filesystem>

#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "support/files.h"
#include "tests/gpu/on_gpu.h"
#include "tests/gpu/previous_grid.h"
#include "tests/gpu/small_kernel.h"
#include "tests/gpu_model/model_compiler.h"
#include "tests/problems.h"
#include "tests/rig/hand_call.h"

namespace hone::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::StartsWith;

constexpr int kKindsOfSchedule = 9;

constexpr const char* kPipeline = "kernels/device/pipeline.cuh";
constexpr const char* kGroups = "kernels/device/groups.cuh";
constexpr const char* kSm90Loader = "kernels/families/sm90/loader.cuh";
constexpr const char* kSm90Copier = "kernels/families/sm90/copier.cuh";
constexpr const char* kSm90ScaleLoader = "kernels/families/sm90/scale_loader.cuh";
constexpr const char* kSm90Multiplier = "kernels/families/sm90/multiplier.cuh";
constexpr const char* kSm90Kernel = "kernels/families/sm90/kernel.cuh";
constexpr const char* kSm90Prefetch = "kernels/families/sm90/prefetch.cuh";
constexpr const char* kStagedLoad = "kernels/device/epilogue/staged_load.cuh";
constexpr const char* kStagedStore = "kernels/device/epilogue/staged_store.cuh";
constexpr const char* kDescriptor = "kernels/layout/wgmma_descriptor.h";
constexpr const char* kSimtKernel = "kernels/families/simt/kernel.cuh";
constexpr const char* kSm80Kernel = "kernels/families/sm80/kernel.cuh";
constexpr const char* kSm100Kernel = "kernels/families/sm100/kernel.cuh";
constexpr const char* kBuffers = "kernels/families/sm100/buffers.cuh";
constexpr const char* kMultiplier = "kernels/families/sm100/multiplier.cuh";
constexpr const char* kSumReader = "kernels/families/sm100/sum_reader.cuh";
constexpr const char* kTcgen05Descriptors = "kernels/layout/tcgen05_descriptors.h";

// TMA cannot bring A's scales unless M is a multiple of four.
constexpr const char* kShapeOfCopiedScales = "134x136x400";

constexpr const char* kPlain =
    "sm90:tile=64x64x64,swap_ab=0,stages=2,store_tile=32,store_buffers=1";
constexpr const char* kMulticast = "sm90:tile=64x32x64,swap_ab=0,stages=2,cluster=1x2";
constexpr const char* kSimt = "simt:tile=32x32x16";
constexpr const char* kSm80 = "sm80:tile=32x32x32,stages=3";
constexpr const char* kSm100 = "sm100:tile=64x32x64,swap_ab=0,stages=2";
constexpr const char* kPair = "sm100:tile=128x32x64,swap_ab=0,stages=2,cluster=2x1";
constexpr const char* kScaled = "sm100:tile=128x128x128,swap_ab=0,stages=2,cluster=1x1";

struct Bug {
  const char* name;
  const char* file;
  const char* right;
  const char* wrong;
  const char* report;  // How it starts.
  const char* config = kPlain;
  const char* fields = "";
  const char* shape = "72x128x256";
};

void PrintTo(const Bug& bug, std::ostream* out) { *out << bug.name; }

constexpr const char* kWrongNumbers = "on integers: ";
constexpr const char* kNoGridWait = "missing wait for the previous grid";

const Bug kBugs[] = {
    {"Deadlock", kPipeline, "readers * peers)", "readers * peers + 1)", "deadlock"},
    {"WrongFirstPhase", kPipeline, "at.phase ^ 1", "at.phase", "deadlock"},
    {"SharedOutOfBounds", kStagedStore, "next_ * kBufferBytes", "(next_ + 8) * kBufferBytes",
     "out of bounds"},
    {"PrefetchOutOfBounds", kSm90Prefetch, "from + n *", "from - 1000 * n *", "out of bounds"},
    {"GlobalOutOfBounds", kSimtKernel, "work.rows.first, work.rows.end",
     "work.rows.first - 1000, work.rows.end", "out of bounds", kSimt},
    {"TileSixteenBytesOff", "kernels/families/tma/loader.cuh", "address = to +",
     "address = to + 16 +", "misaligned"},
    {"MisalignedVector", "kernels/families/simt/copy.cuh", "Loaded*>(from)", "Loaded*>(from + 1)",
     "misaligned", kSimt},
    {"ReadBeforeTheBarrier", kSm90Multiplier,
     "WaitFull(at);\n      Issue<kSlabs, block.tile_depth>(at.stage, 0, 0, step > 0, "
     "sums);",
     "Issue<kSlabs, block.tile_depth>(at.stage, 0, 0, step > 0, sums); WaitFull(at);",
     "read before the data is ready"},
    {"NoBlockBarrier", kSimtKernel, "offset);\n            SyncBlock();", "offset);",
     "read before the data is ready", kSimt},
    {"NoClusterBarrier", kSm90Kernel, "if constexpr (kBlock.Peers() > 1) ClusterWait();", "",
     "read before the data is ready", kMulticast},
    {"CopyAwaitedTooLate", kSm80Kernel, "CopyAsyncWait<kStages - 2>", "CopyAsyncWait<kStages - 1>",
     "read before the data is ready", kSm80},
    {"SumsSharedWhileCopiesFly", kSm80Kernel, "CopyAsyncWait<0>();", "", "overwritten while in use",
     kSm80},
    {"ScalesAnnouncedBeforeTheyLand", kSm90Copier, "CopyAsyncArrive(stages",
     "MbarrierArrive(stages", "read before the data is ready", "sm90:tile=64x64x128,stages=2",
     "a_dtype: 'e4m3' scaling: 'block'", kShapeOfCopiedScales},
    {"LoadersScalesAnnouncedBeforeTheyLand", kSm90ScaleLoader, "CopyAsyncArrive(stages",
     "MbarrierArrive(stages", "read before the data is ready", "sm90:tile=64x64x128,stages=2",
     "a_dtype: 'e4m3' scaling: 'block'"},
    {"GatheredRowsWithoutAProxyFence", kSm90Multiplier, "FenceProxyAsync();", ";",
     "missing proxy fence", kPlain, "groups: 2 gather: 9"},
    {"RowOfAOneTooFar", kGroups, "< static_cast<U32>(rows_of_a)", "<= static_cast<U32>(rows_of_a)",
     kWrongNumbers, kPlain, "groups: 2 gather: 9"},
    {"DroppedRowsGoToTheFirst", kGroups, "static_cast<U32>(rows) ? row : -1",
     "static_cast<U32>(rows) ? row : 0", "overwritten while in use", kSimt,
     "groups: 2 scatter: 'on'"},
    {"StageReleasedWhileInUse", kSm90Multiplier, "WgmmaWait<block.mma_depth - 1>();", "",
     "overwritten while in use"},
    {"StagingTileReusedTooSoon", kStagedStore, "TmaStoreWaitRead<kBuffers - 1>()",
     "TmaStoreWaitRead<kBuffers>()", "overwritten while in use"},
    {"AccumulatorReadBeforeItsWait", kSm90Multiplier, "WgmmaWait<0>();", "", "accumulator in use",
     "sm90:tile=64x64x64,swap_ab=0,stages=12,persistence=none"},
    {"NoWgmmaFence", kSm90Multiplier, "WgmmaFence();", "", "accumulator in use"},
    {"NoProxyFence", kStagedStore, "FenceProxyAsync();", "", "missing proxy fence"},
    {"InputRefilledWithoutAProxyFence", kStagedLoad, "FenceProxyAsync();", "",
     "missing proxy fence", kPlain, "groups: 2 epilogue: 'residual'"},
    {"WeightsRefilledWithoutAProxyFence", kSm90Loader, "FenceProxyAsync();", ";",
     "missing proxy fence", "sm90:tile=64x16x64,stages=2,cluster=1x1", "b_dtype: 's8'"},
    {"SharedWeightsRefilledWithoutAProxyFence", kSm90Multiplier, "FenceProxyAsync();", ";",
     "missing proxy fence", "sm90:tile=64x16x64,stages=2,cluster=1x2", "b_dtype: 's8'"},
    {"WidenedStageRefilledWithoutAProxyFence", "kernels/families/sm100/widening.cuh",
     "FenceProxyAsync();", "", "missing proxy fence", "sm100:tile=128x16x64,stages=2",
     "b_dtype: 's8'"},
    {"TooManyBytes", kSm90Loader, "Acquire(at, kTmaBytes)", "Acquire(at, kTmaBytes + 16)",
     "wrong byte count"},
    {"TooFewBytes", kSm90Loader, "Acquire(at, kTmaBytes)", "Acquire(at, kTmaBytes - 16)",
     "wrong byte count"},
    {"ExitWhilePeersSignal", kSm90Loader, "stages.Drain(at);", "", "early exit", kMulticast},
    {"ExitWhileTmaReads", kStagedStore, "TmaStoreWaitRead<0>();", ";", "early exit"},
    {"DivergentWarp", kStagedStore, "FenceProxyAsync();\n      SyncWarp();",
     "FenceProxyAsync(); if (lane_ > 0) SyncWarp();", "undefined behaviour"},
    {"WrongOperandSwizzle", kDescriptor, "tile.swizzle_bytes == 128  ? 1",
     "tile.swizzle_bytes == 128 ? 2", kWrongNumbers},
    {"WrongStagingSwizzle", "kernels/layout/swizzle.h", "address >> 7", "address >> 8",
     kWrongNumbers},
    {"SwappedLboAndSbo", kDescriptor, "tile.mn_major && tile.swizzle_bytes == 0",
     "false && tile.swizzle_bytes == 0", kWrongNumbers,
     "sm90:tile=64x16x32,swap_ab=0,stages=12,smem_swizzle=none", "layout: 'rrr'"},
    {"LoaderDoesNotWait", kSm90Loader, "WaitForOperands<block>();", "", kNoGridWait, kPlain,
     "overlap: 'on'"},
    {"ALoadedEarlyInPlaceOfB", kSm90Loader, "load(block.swap_ab, ahead",
     "load(!block.swap_ab, ahead", kNoGridWait, kPlain, "constant: 'b'"},
    {"CopierDoesNotWait", kSm90Copier, "WaitForOperands<block>();", "", kNoGridWait,
     "sm90:tile=64x64x128,stages=2", "overlap: 'on' a_dtype: 'e4m3' scaling: 'block'",
     kShapeOfCopiedScales},
    {"GroupsReadBeforeTheWait", kSm90Kernel, "WaitForOperands<kBlock>();", "", kNoGridWait, kPlain,
     "overlap: 'on' groups: 2"},
    {"ReductionFinishedWithoutAWait", "kernels/device/epilogue/reduce.cuh",
     "WaitForPreviousGrid();", "", kNoGridWait, kPlain, "epilogue: 'D = acc; r[m] = sum(D)'"},
    {"AtomicsDoNotWaitForTheirStart", "kernels/device/epilogue/strip_epilogue.cuh",
     "WaitForPreviousGrid();", ";", kNoGridWait, "sm90:tile=64x64x64,stages=2,reduce=atomic",
     "numerics: 'fast' epilogue: 'D = acc; r[m] = max(D)'"},
    {"BlackwellDoesNotWait", kSm100Kernel, "WaitForPreviousGrid();", ";", kNoGridWait, kSm100,
     "overlap: 'on'"},
    {"NoCommit", kMultiplier, "TensorCommit<kBlocks>(buffers_.Sums().Full(sum_.stage));", "",
     "deadlock", kSm100},
    {"ArrivalInPlaceOfACommit", kMultiplier, "TensorCommit<kBlocks>(buffers_.Sums()",
     "MbarrierArrive(buffers_.Sums()", "read before the data is ready", kSm100},
    {"StageFreedWithNoCommit", kMultiplier, "TensorCommit<kBlocks>(buffers_.Stages()",
     "MbarrierArrive(buffers_.Stages()", "overwritten while in use", kSm100},
    {"NoWaitForLoads", "kernels/families/sm100/tile_sums.cuh", "TensorWaitLoads();", "",
     "overwritten while in use", kSm100},
    {"NoWaitForStores", "kernels/families/sm100/widening.cuh", "TensorWaitStores();", "",
     "read before the data is ready", "sm100:tile=128x16x64,stages=2", "b_dtype: 's8'"},
    {"NoFenceBefore", kBuffers, "TensorFenceBeforeSync();", "", "missing tensor fence", kSm100},
    {"NoFenceAfter", kSumReader, "TensorFenceAfterSync();", "", "missing tensor fence", kSm100},
    {"NoDeallocation", kSm100Kernel, "if (warp == kMultiplierWarp) TensorFree",
     "if (false) TensorFree", "tensor memory not freed", "sm100:tile=64x128x64,swap_ab=0,stages=2"},
    {"PairFreesTooSoon", kSm100Kernel, "SyncWarp();\n    SyncPairOrBlock();", "SyncBlock();",
     "overwritten while in use", kPair},
    {"LanesOfAnotherWarp", kBuffers, "warp % layout::kWarpgroupWarps", "(warp + 1) % 4",
     "another warp's lanes", kSm100},
    {"AddsToWhatWasNeverWritten", kMultiplier, "!starts || k > run", "true", "never written",
     kSm100},
    {"HoppersDescriptor", kTcgen05Descriptors, "Bits{1} << 46", "Bits{0}", "undefined behaviour",
     kSm100},
    {"WrongInstructionType", kTcgen05Descriptors, "type == MmaType::kF16 ||",
     "type == MmaType::kBF16 ||", kWrongNumbers, kSm100},
    {"PaddingOfScalesKept", "kernels/families/sm100/retile.cuh", "four & ((1U << 8 * count) - 1)",
     "four", kWrongNumbers, kScaled, "a_dtype: 'mxfp8'", "72x128x160"},
    {"WrongScaleByte", kMultiplier, "Descriptor(scale % kTileScales)", "Descriptor(0)",
     kWrongNumbers, kScaled, "a_dtype: 'mxfp8'"},
};

class GpuModelPlanted : public testing::TestWithParam<Bug> {
 protected:
  ~GpuModelPlanted() override { std::filesystem::remove_all(overlay_); }

  void Plant(const Bug& bug) const {
    std::string text = ReadFile(gpu_model::SourceFolder() / bug.file, 1 << 20).value();
    ASSERT_GT(absl::StrReplaceAll({{bug.right, bug.wrong}}, &text), 0)
        << bug.file << " has changed";
    std::filesystem::create_directories((overlay_ / bug.file).parent_path());
    ASSERT_EQ(ErrorOf(WriteFile(overlay_ / bug.file, text)), "OK");
  }

  const std::filesystem::path overlay_ =
      absl::StrCat(testing::TempDir(), "hone-planted-", getpid());
};

TEST_P(GpuModelPlanted, IsCaught) {
  const Bug& bug = GetParam();
  const Case each = {TestProblem(bug.shape, bug.fields), ParseConfig(bug.config).value()};
  ASSERT_NO_FATAL_FAILURE(Plant(bug));
  Rig rig = ModelRig(0, overlay_, each.config.family == "sm100" ? SmallBlackwell() : SmallHopper());
  for (int i = 0; i < kKindsOfSchedule; ++i) {
    const std::string fault =
        each.problem.may_overlap
            ? ErrorOf(RunAfterPreviousGrid(rig, each, !each.problem.constant_b))
            : rig.Check(each).fault;
    ASSERT_THAT(fault, StartsWith(bug.report));
    if (bug.report == absl::string_view(kWrongNumbers)) return;
    ASSERT_THAT(fault, ContainsRegex("block [0-9]+, thread [0-9]+ at .*kernels/.*:[0-9]+"));
  }
}

INSTANTIATE_TEST_SUITE_P(InKernels, GpuModelPlanted, testing::ValuesIn(kBugs),
                         testing::PrintToStringParamName());

// Verification never passes C as D, so this bug needs a call of its own.
using GpuModelPlantedInPlace = GpuModelPlanted;
TEST_F(GpuModelPlantedInPlace, StoreWithoutAGlobalProxyFence) {
  const Case each = {TestProblem("64x64x64", "epilogue: 'residual'"),
                     ParseConfig(absl::StrCat(kPlain, ",load_buffers=0")).value()};
  const HandCall call = {.inputs = {{"A", All(1)}, {"B", All(1)}, {"C", All(2)}}, .c_is_d = true};
  Rig right = ModelRig(0);
  EXPECT_THAT(RunByHand(right, each, call).value().at("D"), testing::Each(66));
  ASSERT_NO_FATAL_FAILURE(Plant({"", kStagedStore, "FenceProxyAsyncGlobal();", ";", ""}));
  Rig wrong = ModelRig(0, overlay_);
  EXPECT_THAT(ErrorOf(RunByHand(wrong, each, call)), StartsWith("missing proxy fence"));
}

TEST(GpuModelPlantedOverlap, BIsWrittenThoughItIsCalledConstant) {
  const Case each = {TestProblem("72x128x256", "constant: 'b'"), ParseConfig(kPlain).value()};
  Rig rig = ModelRig(0);
  EXPECT_EQ(ErrorOf(RunAfterPreviousGrid(rig, each, false)), "OK");
  EXPECT_THAT(ErrorOf(RunAfterPreviousGrid(rig, each, true)), StartsWith(kNoGridWait));
}

// Each body is an overlapping grid of one thread.
std::string ErrorOfGrids(const std::vector<absl::string_view>& bodies) {
  Rig rig = ModelRig(0);
  return ErrorOf(
      RunSmallKernels(rig, {.blocks = 1, .threads = 1, .overlaps_previous = true}, bodies));
}

constexpr absl::string_view kRead = "LoadGlobal(out);";
constexpr absl::string_view kWrite = "StoreGlobal(out, 1U);";
constexpr absl::string_view kWaitAndWrite = "WaitForPreviousGrid(); StoreGlobal(out, 1U);";

TEST(GpuModelPlantedOverlap, WriteOfWhatThePreviousGridUsed) {
  EXPECT_THAT(ErrorOfGrids({kRead, kWrite}), StartsWith(kNoGridWait));
  EXPECT_THAT(ErrorOfGrids({kWrite, kWrite}), StartsWith(kNoGridWait));
  EXPECT_EQ(ErrorOfGrids({kRead, kWaitAndWrite}), "OK");
  EXPECT_EQ(ErrorOfGrids({kRead, kRead}), "OK");
}

TEST(GpuModelPlantedOverlap, GridBetweenTwoOthersDoesNotKeepThemApart) {
  constexpr absl::string_view kAllowFirst = "AllowNextGrid(); WaitForPreviousGrid();";
  EXPECT_THAT(ErrorOfGrids({kWrite, "", kWaitAndWrite}), StartsWith(kNoGridWait));
  EXPECT_THAT(ErrorOfGrids({kWrite, kAllowFirst, kRead}), StartsWith(kNoGridWait));
  EXPECT_EQ(ErrorOfGrids({kWrite, kAllowFirst, kWaitAndWrite}), "OK");
  EXPECT_EQ(ErrorOfGrids({kWrite, "WaitForPreviousGrid(); AllowNextGrid();", kRead}), "OK");
}

void ExpectReport(const LaunchShape& shape, const std::string& body, const char* report) {
  Rig rig = ModelRig(0);
  for (int i = 0; i < kKindsOfSchedule; ++i) {
    EXPECT_THAT(ErrorOf(RunSmallKernel(rig, shape, body)),
                AllOf(ContainsRegex(report), ContainsRegex("thread [0-9]+ at .*:[0-9]+")));
  }
}

TEST(GpuModelPlantedAtomic, WithTooWeakAnOrder) {
  ExpectReport({.blocks = 6, .threads = 32}, absl::Substitute(kLastBlockSums, "kRelaxed", "kGpu"),
               "^read before the data is ready");
}

TEST(GpuModelPlantedAtomic, WithTooNarrowAScope) {
  ExpectReport({.blocks = 6, .threads = 32},
               absl::Substitute(kLastBlockSums, "kAcquireRelease", "kBlock"), "by an atomic");
}

TEST(GpuModelPlantedAtomic, ThatWaitsForABlockWhichMayNeverStart) {
  ExpectReport(
      {.blocks = 6, .threads = 1},
      "AtomicAdd<Order::kRelaxed>(out, 1U); while (AtomicLoad<Order::kAcquire>(out) < 6) {}",
      "^deadlock");
}

TEST(GpuModelPlantedPhase, ThatAWaiterCouldMistakeForAnEarlierOne) {
  ExpectReport({.blocks = 1, .threads = 64}, R"(
    if (thread == 0) MbarrierInit(SharedBase(), 1), MbarrierInit(SharedBase() + 8, 1);
    SyncBlock();
    if (thread == 0) MbarrierArrive(SharedBase()), MbarrierArrive(SharedBase());
    if (thread == 0) AtomicStore<Order::kRelaxed>(out, 1);
    if (thread != 32) return;
    while (AtomicLoad<Order::kRelaxed>(out) == 0) {}
    MbarrierWait(SharedBase(), 1);)",
               "^ambiguous phase");
}

}  // namespace
}  // namespace hone::test
