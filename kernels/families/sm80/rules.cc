// What sm80 cannot do. An error names the knob, the rule and the numbers.
#include <algorithm>
#include <numeric>

#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/common/operand_plan.h"
#include "kernels/families/sm80/family.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::sm80 {
namespace {

using layout::Sm80Block;

constexpr int kMaxRegisters = 255;
constexpr int kMaxThreads = 512;

absl::Status CheckWarps(const Problem& problem, const Settings& settings) {
  const Sm80Block& block = settings.block;
  const std::string warps = "warps=" + TupleValue({settings.warps.begin(), settings.warps.end()});
  if (block.Threads() > kMaxThreads)
    return InvalidArgument(warps, " makes ", block.Threads(), " threads; a block has up to ",
                           kMaxThreads);
  if (std::min(block.WarpRows(), block.WarpColumns()) < kMinWarpSide ||
      block.WarpDepth() < block.MinWarpDepth()) {
    return InvalidArgument(warps, " leaves each less than ", kMinWarpSide, "x", kMinWarpSide, "x",
                           block.MinWarpDepth(), " of the tile");
  }
  for (const layout::OperandTile& tile : {block.Left(), block.Right()}) {
    const int chunks =
        (tile.mn_major ? tile.extent : tile.depth) * tile.element_bytes / layout::kChunkBytes;
    if (chunks > block.Threads())
      return InvalidArgument(warps, " has too few threads to copy a row of ", chunks,
                             " chunks at once");
  }
  if (const int most = std::min(kMaxRegisters, kRegistersPerSm / block.Threads());
      Registers(block) > most) {
    return InvalidArgument(warps, " needs about ", Registers(block), " registers; each of ",
                           block.Threads(), " threads can have ", most);
  }
  if (problem.numerics != Numerics::kBatchInvariant) return absl::OkStatus();
  if (block.warps_deep > 1)
    return InvalidArgument(warps, " splits K, which batch-invariant numerics forbid");
  if (const int depth = std::gcd(MaxUnpromotedDepth(problem), kScaleBlock);
      block.promote_depth > 0 && block.promote_depth != depth) {
    return InvalidArgument("the tile needs ", depth,
                           " of K or more for every M to get the same bits");
  }
  return absl::OkStatus();
}

}  // namespace

int ValuesInChunk(DType type) { return 8 * layout::kChunkBytes / ValueBits(type); }

absl::Status CheckProblem(const Problem& problem, const Target& target) {
  if (problem.a.type == DType::kF32)
    return InvalidArgument("mma does not multiply f32; tf32 keeps 11 of its bits");
  if (IsFp8(problem.a.type) && !target.capabilities().mma_fp8)
    return InvalidArgument("mma multiplies 8-bit floats from sm_89 on");
  HONE_RETURN_IF_ERROR(CheckScaleStage(problem));
  HONE_RETURN_IF_ERROR(CheckStagedOperands(problem));
  if (std::max({problem.m(), problem.n(), problem.k()}) > kMaxExtent)
    return InvalidArgument("M, N and K can be at most ", WithCommas(kMaxExtent));
  for (const Matrix& operand : {problem.a, problem.b}) {
    if (RoundUp(operand.leading, 64) * SizeBytes(operand.type) > kMaxLeadingBytes)
      return InvalidArgument("a leading dimension must take under 4 GiB");
  }
  return CheckRules(problem, target, Infer(problem, target, {}));
}

absl::Status CheckRules(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm80Block& block = settings.block;
  const int multiple = ColumnsPerOutput(problem) * ColumnSpan(problem);
  if (settings.tile[1] < multiple)
    return InvalidArgument("the epilogue takes columns ", multiple, " at a time; the tile has ",
                           settings.tile[1]);
  if (problem.epilogue->pairing == epilogue::Pairing::kHalves && block.right_mn_major &&
      settings.tile[1] * block.right_bits < 16 * layout::kChunkBytes) {
    return InvalidArgument("each half of the tile's columns must take ", layout::kChunkBytes,
                           " bytes or more");
  }
  HONE_RETURN_IF_ERROR(CheckWarps(problem, settings));
  if (block.EpilogueBytes() > target.shared_bytes_per_block) {
    return InvalidArgument("the tile's sums need ", WithCommas(block.EpilogueBytes()),
                           " bytes of shared memory; the device has ",
                           WithCommas(target.shared_bytes_per_block));
  }
  if (block.SharedBytes() > target.shared_bytes_per_block) {
    return InvalidArgument(block.stages, " stages need ", WithCommas(block.SharedBytes()),
                           " bytes of shared memory; the device has ",
                           WithCommas(target.shared_bytes_per_block));
  }
  if (Blocks(problem, settings) > kMaxBlocks)
    return InvalidArgument("so small a tile makes more than ", WithCommas(kMaxBlocks), " blocks");
  return absl::OkStatus();
}

int Registers(const Sm80Block& block) {
  constexpr int kForAddresses = 32;
  const int copies = block.ScalesOffset() / layout::kChunkBytes / block.Threads();
  return block.AccumulatorRegisters() + block.FragmentRegisters() * (block.Widens() ? 3 : 1) +
         copies + kForAddresses;
}

int BlocksPerSm(const Target& target, const Sm80Block& block) {
  // The least that any of the GPUs has.
  constexpr int kThreadsPerSm = 1536;
  const int registers =
      RoundUp(std::min(Registers(block) + block.FragmentRegisters(), kMaxRegisters), 8);
  return std::max(
      1, std::min({kRegistersPerSm / (registers * block.Threads()), kThreadsPerSm / block.Threads(),
                   (target.shared_bytes_per_block + kReservedBytesPerBlock) /
                       (block.SharedBytes() + kReservedBytesPerBlock)}));
}

int64_t Blocks(const Problem& problem, const Settings& settings) {
  return TilesOfRows(problem, settings.tile[0]) * DivideUp(problem.n(), settings.tile[1]);
}

}  // namespace hone::sm80
