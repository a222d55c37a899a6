// What sm100 cannot do. Where the ISA and the libraries that have run on the hardware disagree, a
// rule takes the stricter reading.
#include "kernels/families/tma/rules.h"
#include "kernels/families/sm100/family.h"
#include "kernels/families/tma/tensor_maps.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::sm100 {
namespace {

using layout::OperandTile;
using layout::Sm100Block;
using layout::TiledScales;

// Registers that a warp of the epilogue needs besides its sums.
constexpr int kWorkingRegisters = 48;

absl::Status CheckRows(const Problem& problem, const Sm100Block& block) {
  if (problem.has_quantised_weights() && !block.swap_ab)
    return InvalidArgument(
        "swap_ab must be 1: only the instruction's rows can come from tensor memory");
  if (block.tile_rows == layout::kTensorLanes) return absl::OkStatus();
  const char* const reason =
      block.cluster_rows > 1
          ? "a pair with 64 rows in each block folds its sums across the lanes of other warps"
      : block.Widens()                ? "widened weights fill every lane of tensor memory"
      : IsBlockScaled(problem.a.type) ? "a block-scaled instruction has no other height"
      : block.sum_load == layout::AccessShape::k32x32
          ? "sum_load=32x32b reads 32 lanes, of which 64 rows fill only 16"
          : nullptr;
  return reason == nullptr ? absl::OkStatus()
                           : InvalidArgument("the tile must have 128 rows: ", reason);
}

absl::Status CheckColumns(const Sm100Block& block) {
  const auto [step, reason] =
      block.ScaleTiles() > 0
          ? std::pair(TiledScales::kTileLines, "scales come in bands of that many")
      : block.cluster_rows > 1 ? std::pair(32, "each block of a pair loads half of them")
      : block.tile_rows == layout::kTensorLanes
          ? std::pair(16, "an instruction of 128 rows takes no others")
      : block.right_type == layout::MmaType::kS8
          ? std::pair(16, "an instruction on s8 takes no others")
      : block.right_mn_major && block.right_bits == 8
          ? std::pair(16, "8-bit values that are not contiguous along K come 16 at a time")
          : std::pair(8, "an instruction takes no others");
  if (block.tile_columns % step == 0) return absl::OkStatus();
  return InvalidArgument("the tile's columns must be a multiple of ", step, ", not ",
                         block.tile_columns, ": ", reason);
}

absl::Status CheckScales(const Problem& problem, const Sm100Block& block) {
  constexpr int kMaxTilesInABox = 4;
  if (IsBlockScaled(problem.a.type)) {
    const int depth = TiledScales::kTileScales * block.grids.b.depth;
    if (block.ScaleTiles() < 1 || block.ScaleTiles() > kMaxTilesInABox) {
      return InvalidArgument("a tile of ", Name(problem.a.type), " has ", depth, " to ",
                             kMaxTilesInABox * depth, " of K, not ", block.tile_depth,
                             ": a stage takes one to four tiles of scales");
    }
    if (block.HasHalves() && block.RightBands() != 2)
      return InvalidArgument("the tile must have 256 columns, a band of scales for each half of N");
  }
  if (block.RunDepth() == 0 || block.Widens()) return absl::OkStatus();
  if (block.swap_ab)
    return InvalidArgument(
        "swap_ab must be 0: A has a scale for each row, which the epilogue's warps keep by lane");
  if (block.HasHalves() && problem.d.columns % block.PieceColumns() != 0) {
    return InvalidArgument("this tile scales ", block.PieceColumns(),
                           " columns at a time, so each half of N must be a multiple of that");
  }
  return absl::OkStatus();
}

absl::Status CheckSwizzle(const Sm100Block& block) {
  for (const OperandTile& tile : {block.Left(), block.Right()}) {
    if (tile.mn_major || tile.depth >= tile.BoxInner()) continue;
    return InvalidArgument("smem_swizzle=", tile.swizzle_bytes, " is wider than the tile's ",
                           tile.depth * tile.element_bytes, " bytes of K");
  }
  if (block.gathers && block.smem_swizzle == 0) {
    return InvalidArgument(
        "smem_swizzle must be 32 or more: four gathered rows start at a multiple of 128 bytes");
  }
  return absl::OkStatus();
}

absl::Status CheckTensorMemory(const Sm100Block& block) {
  if (block.UsedColumns() <= layout::kTensorColumns) return absl::OkStatus();
  const int others = block.UsedColumns() - block.SumColumns();
  return InvalidArgument("accumulators=", block.accumulators, " takes ",
                         WithCommas(block.SumColumns()), " columns of tensor memory",
                         others == 0
                             ? ""
                             : absl::StrCat(block.Widens() ? ", and the widened weights "
                                                           : ", and the scales of the stages ",
                                            others, " more"),
                         "; it has ", layout::kTensorColumns);
}

absl::Status CheckRegisters(const Problem& problem, const Sm100Block& block) {
  const int others = kWorkingRegisters + EpilogueRegisters(problem, block.strips) +
                     (block.RunDepth() > 0 ? block.Load().Registers() : 0);
  if (block.SumRegisters() + others <= block.Registers()) return absl::OkStatus();
  return InvalidArgument("the tile needs ", block.SumRegisters(), " sums and ", others,
                         " other registers in each thread of the epilogue, which has ",
                         block.Registers());
}

}  // namespace

absl::Status CheckProblem(const Problem& problem, const Target& target) {
  const DType type = problem.a.type;
  if (type == DType::kF32 || type == DType::kF64)
    return InvalidArgument("tcgen05 does not multiply ", Name(type));
  if (type == DType::kS8 && !target.capabilities().tcgen05_s8)
    return InvalidArgument(target.arch, " has no tcgen05 instruction for s8");
  if (problem.has_parts()) return InvalidArgument("it takes B as one matrix, not in parts");
  if (problem.has_quantised_weights() && IsBlockScaled(problem.b.type))
    return InvalidArgument("it multiplies ", Name(problem.b.type), " only by its own type");
  if (problem.has_quantised_weights() && JoinsColumns(problem)) {
    return InvalidArgument(
        "widened weights are the tensor cores' rows, and an epilogue with pairs, partners or "
        "blocks needs them as columns");
  }
  if (problem.epilogue->partner > 0)
    return InvalidArgument("it reads its sums in order, so it has no partner for a column");
  if (problem.numerics == Numerics::kBatchInvariant)
    return InvalidArgument("no hardware has yet shown that all its tiles give the same bits");
  if (IsBlockScaled(type) && problem.align_bytes < kTmaAlignmentBytes)
    return InvalidArgument("TMA needs the scales at a multiple of ", kTmaAlignmentBytes, " bytes");
  if (problem.epilogue->pairing == epilogue::Pairing::kHalves) {
    const int multiple = IsBlockScaled(type)                       ? TiledScales::kTileLines
                         : problem.scaling.mode == Scaling::kBlock ? layout::kGroupColumns
                                                                   : 1;
    if (problem.d.columns % multiple != 0)
      return InvalidArgument("with these scales, it needs each half of N to be a multiple of ",
                             multiple);
  }
  HONE_RETURN_IF_ERROR(CheckStagedOperands(problem));
  return CheckTmaProblem(problem);
}

absl::Status CheckRules(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm100Block& block = settings.block;
  HONE_RETURN_IF_ERROR(CheckRows(problem, block));
  HONE_RETURN_IF_ERROR(CheckColumns(block));
  HONE_RETURN_IF_ERROR(CheckPairsAndBlocks(problem, block));
  HONE_RETURN_IF_ERROR(CheckScales(problem, block));
  HONE_RETURN_IF_ERROR(CheckSwizzle(block));
  HONE_RETURN_IF_ERROR(CheckStrips(problem, block.strips));
  HONE_RETURN_IF_ERROR(CheckRegisters(problem, block));
  HONE_RETURN_IF_ERROR(CheckTensorMemory(block));
  HONE_RETURN_IF_ERROR(CheckSharedMemory(block.stages, block.StageBytes(), block.SharedBytes(),
                                         target.shared_bytes_per_block));
  return CheckBlockCount(problem, block);
}

}  // namespace hone::sm100
