// What sm90 cannot do. An error names the knob, the rule and the numbers.
#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/families/sm90/family.h"
#include "kernels/families/tma/rules.h"
#include "kernels/families/tma/tensor_maps.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::sm90 {
namespace {

using layout::OperandTile;
using layout::Schedule;
using layout::Sm90Block;

constexpr int kMaxClusterBlocks = 8;
// Registers that a consumer needs besides its accumulators.
constexpr int kWorkingRegisters = 24;

absl::Status CheckConsumers(const Sm90Block& block) {
  if (block.schedule == Schedule::kPingPong && block.consumers != 2) {
    return InvalidArgument("ping-pong takes 2 consumers, not ", block.consumers);
  }
  if (block.schedule != Schedule::kCooperative && block.consumers == 1) {
    return InvalidArgument("only the cooperative schedule takes 1 consumer");
  }
  if (block.Slabs() % block.ConsumersPerTile() != 0) {
    return InvalidArgument(block.consumers, " consumers cannot share the ", block.tile_rows,
                           " rows of a tile, since each multiplies 64 at a time");
  }
  return absl::OkStatus();
}

absl::Status CheckSlices(const Problem& problem, const Sm90Block& block) {
  if (block.Slices() == 1) return absl::OkStatus();
  if (block.RunDepth() == 0)
    return InvalidArgument("the sliced schedule is for widened weights and promoted sums");
  if (problem.numerics == Numerics::kBatchInvariant) {
    return InvalidArgument(
        "the sliced schedule changes the order of sums, which batch-invariant numerics forbid");
  }
  if (block.splits_tail) return InvalidArgument("split_tail cannot split a consumer's slices");
  if (block.tile_rows < layout::kWgmmaRows)
    return InvalidArgument("a sliced tile has 64 rows or more, not ", block.tile_rows);
  // A descriptor cannot start inside a box.
  const int least = std::max(block.RunDepth(), kWidestSwizzleBytes * 8 / block.right_bits);
  if (block.tile_depth % (block.consumers * least) == 0) return absl::OkStatus();
  return InvalidArgument(block.consumers, " consumers cannot slice the tile's ", block.tile_depth,
                         " of K, since each takes a multiple of ", least);
}

absl::Status CheckRegisters(const Problem& problem, const Sm90Block& block) {
  const int others =
      kWorkingRegisters + block.OperandRegisters() + EpilogueRegisters(problem, block.strips);
  if (block.AccumulatorRegisters() + others > block.ConsumerRegisters()) {
    return InvalidArgument("the tile needs ", block.AccumulatorRegisters(), " accumulators and ",
                           others, " other registers in each thread, which has ",
                           block.ConsumerRegisters(), " with consumers=", block.consumers,
                           " and blocks_per_sm=", block.blocks_per_sm);
  }
  // ptxas checks each instruction against the count at launch, whatever setmaxnreg does later.
  if (const int needed = block.tile_columns / 2 + kWorkingRegisters + layout::kGroupRegisters;
      needed > block.RegistersAtLaunch()) {
    return InvalidArgument("a tile of ", block.tile_columns, " columns needs ", needed,
                           " registers for one wgmma; with consumers=", block.consumers,
                           " a thread starts with ", block.RegistersAtLaunch());
  }
  return absl::OkStatus();
}

absl::Status CheckOperand(const OperandTile& tile, int sharers) {
  if (!tile.mn_major && tile.depth < tile.BoxInner()) {
    return InvalidArgument("smem_swizzle=", tile.swizzle_bytes, " spans ", tile.BoxInner(),
                           " elements of K; the tile has ", tile.depth);
  }
  if (tile.BoxOuter() % (sharers * layout::kAtomRows) != 0) {
    return InvalidArgument("the cluster shares a box of ", tile.BoxOuter(), " rows among ", sharers,
                           " blocks; each slice must be a multiple of ", layout::kAtomRows,
                           " rows");
  }
  return absl::OkStatus();
}

absl::Status CheckShortTile(const Sm90Block& block) {
  if (block.strips.stores.buffers > 0 && block.tile_rows < layout::kStripRows) {
    return InvalidArgument("store=staged writes ", layout::kStripRows,
                           " rows at a time; the tile has ", block.tile_rows);
  }
  if (block.tile_rows >= layout::kWgmmaRows) return absl::OkStatus();
  if (block.left_mn_major) {
    return InvalidArgument("a tile of under 64 rows needs K to be contiguous in ",
                           block.swap_ab ? "B" : "A");
  }
  const int overrun_bytes = (layout::kWgmmaRows - block.tile_rows) * block.Left().RowBytes();
  if (overrun_bytes > block.Right().Bytes()) {
    return InvalidArgument("wgmma reads ", WithCommas(overrun_bytes), " bytes past a tile of ",
                           block.tile_rows, " rows; the rest of the stage has ",
                           WithCommas(block.Right().Bytes()));
  }
  return absl::OkStatus();
}

absl::Status CheckCluster(const Settings& settings) {
  const Sm90Block& block = settings.block;
  if (block.ClusterBlocks() > kMaxClusterBlocks) {
    return InvalidArgument("split_k=", block.split_k, " and cluster=", block.cluster_rows, "x",
                           block.cluster_columns, " make ", block.ClusterBlocks(),
                           " blocks; a cluster can have ", kMaxClusterBlocks);
  }
  if (block.split_k == 1) return absl::OkStatus();
  if (settings.persistence != Persistence::kNone) {
    return InvalidArgument("persistence must be none with split_k=", block.split_k,
                           ", since a block has room for one tile's partial sums");
  }
  if (block.schedule == Schedule::kPingPong) {
    return InvalidArgument("the ping_pong schedule needs several tiles for a block; split_k=",
                           block.split_k, " gives it one");
  }
  return absl::OkStatus();
}

absl::Status CheckOrderOfK(const Problem& problem, const Sm90Block& block) {
  if (problem.numerics == Numerics::kBatchInvariant && (block.split_k > 1 || block.splits_tail)) {
    return InvalidArgument(block.splits_tail ? "split_tail" : "split_k",
                           " changes the order of sums, which batch-invariant numerics forbid");
  }
  if (!block.splits_tail) return absl::OkStatus();
  if (block.split_k > 1) return InvalidArgument("split_tail cannot split the parts of split_k");
  if (block.schedule == Schedule::kPingPong) {
    return InvalidArgument(
        "split_tail makes short tiles, and the ping_pong schedule needs equal ones");
  }
  return absl::OkStatus();
}

absl::Status CheckTypes(const Problem& problem, const Sm90Block& block) {
  if (problem.has_quantised_weights() && (!block.swap_ab || block.tile_rows < layout::kWgmmaRows)) {
    return InvalidArgument(
        "swap_ab must be 1, and the tile have 64 rows or more: only wgmma's rows can come from "
        "registers");
  }
  if (problem.sums_integers() && block.tile_columns > 32 && block.tile_columns % 16 != 0) {
    return InvalidArgument("a tile of s8 has up to 32 columns or a multiple of 16, not ",
                           block.tile_columns);
  }
  if (block.scales.Bytes() > 0 && block.tile_rows < layout::kWgmmaRows) {
    return InvalidArgument("a tile with scales along K has 64 rows or more, not ", block.tile_rows);
  }
  return absl::OkStatus();
}

absl::Status CheckPromotion(const Problem& problem, const Sm90Block& block) {
  const int most = MaxUnpromotedDepth(problem);
  const int depth = block.promote;
  if (block.scales.scales_weights) return absl::OkStatus();
  if (problem.numerics == Numerics::kBatchInvariant && MayScaleWeights(problem))
    return InvalidArgument("promote must be none for every M to get the same bits");
  if (most > 0 && (depth == 0 || most % depth != 0)) {
    return InvalidArgument("promote must divide ", most,
                           block.scales.Bytes() > 0
                               ? ", the K that shares a scale"
                               : ": FP8 sums keep only 14 bits, so more needs --numerics fast");
  }
  if (depth > block.tile_depth)
    return InvalidArgument("promote=", depth, " is more than the tile's ", block.tile_depth,
                           " of K");
  if (problem.numerics == Numerics::kBatchInvariant && most > 0 &&
      depth != std::gcd(most, kScaleBlock)) {
    return InvalidArgument("promote must be ", std::gcd(most, kScaleBlock),
                           " for every M to get the same bits");
  }
  return absl::OkStatus();
}

absl::Status CheckGroups(const Problem& problem, const Settings& settings) {
  const Sm90Block& block = settings.block;
  if (!problem.is_grouped()) return absl::OkStatus();
  if (block.splits_tail || settings.persistence == Persistence::kEven) {
    return InvalidArgument(block.splits_tail ? "split_tail" : "persistence=even",
                           " needs the number of tiles, which only the device knows of groups");
  }
  if (block.head_start == layout::HeadStart::kB && !KnowsItsWeightsEarly(problem))
    return InvalidArgument("head_start=b cannot tell which groups have rows");
  if (block.gathers && (block.swap_ab ? block.cluster_rows : block.cluster_columns) > 1) {
    return InvalidArgument("a cluster cannot share gathered rows, which TMA does not load");
  }
  if (block.gathers && block.tile_depth * block.right_bits > 32 * 128) {
    return InvalidArgument("a tile's gathered rows have up to 512 bytes of K");
  }
  if (block.gathers && problem.a.leading * SizeBytes(problem.a.type) > kMaxLeadingBytes) {
    return InvalidArgument("gathered rows must be under 4 GiB apart");
  }
  return absl::OkStatus();
}

absl::Status CheckHeadStart(const Problem& problem, const Sm90Block& block) {
  if (block.head_start != layout::HeadStart::kB || !NeedsRepacking(problem, problem.b))
    return absl::OkStatus();
  return InvalidArgument("head_start=b would read B's aligned copy before it is made");
}

// With swap_ab, what the epilogue joins along N lies in several strips of one warpgroup.
absl::Status CheckJoinedRows(const Problem& problem, const Sm90Block& block) {
  if (block.LineStride() > 1 && !block.Widens())
    return InvalidArgument("an epilogue with .even and .odd needs swap_ab=0");
  if (block.PairsRows()) {
    if (!std::has_single_bit(static_cast<unsigned>(block.strips.span_rows)))
      return InvalidArgument("with pairs and swap_ab=1, a consumer's rows are a power of two");
    if (const OperandTile half = block.Piece(true);
        half.mn_major && half.extent % half.BoxInner() != 0) {
      return InvalidArgument("smem_swizzle=", half.swizzle_bytes, " spans ", half.BoxInner(),
                             " elements of N; each half of the tile has ", half.extent);
    }
  }
  const int multiple =
      ColumnsPerOutput(problem) * std::max(ColumnSpan(problem), layout::kStripRows);
  const int span = std::max(multiple, block.strips.span_rows);
  const int rows = block.tile_rows / block.ConsumersPerTile();
  if (rows % span == 0) return absl::OkStatus();
  return InvalidArgument("with swap_ab=1 the epilogue takes a consumer's rows ", span,
                         " at a time; with consumers=", block.consumers, " it has ", rows);
}

absl::Status CheckParts(const Problem& problem, const Sm90Block& block) {
  const int extent = block.Piece(block.swap_ab).extent;
  if (PartGrain(problem) % extent == 0) return absl::OkStatus();
  return InvalidArgument(
      "a box of ", extent,
      " columns of B would span two of its parts; the tile needs one that divides ",
      PartGrain(problem));
}

}  // namespace

bool KnowsItsWeightsEarly(const Problem& problem) {
  return !problem.is_grouped() || problem.in_moe.kind == MoeProduct::kDown;
}

int64_t PartGrain(const Problem& problem) {
  const bool has_halves = problem.epilogue->pairing == epilogue::Pairing::kHalves;
  int64_t grain = 0;
  int64_t first = 0;
  for (const int64_t width : problem.parts) {
    grain = std::gcd(grain, has_halves ? first % problem.d.columns : first);
    first += width;
  }
  return grain;
}

int SharedBytesLimit(const Target& target, int blocks_per_sm) {
  constexpr int kReservedBytesPerBlock = 1024;
  return (target.shared_bytes_per_block + kReservedBytesPerBlock) / blocks_per_sm -
         kReservedBytesPerBlock;
}

absl::Status CheckProblem(const Problem& problem, const Target& target) {
  if (problem.a.type == DType::kF32 || problem.a.type == DType::kF64) {
    return InvalidArgument("wgmma does not multiply ", Name(problem.a.type));
  }
  HONE_RETURN_IF_ERROR(CheckScaleStage(problem));
  HONE_RETURN_IF_ERROR(CheckStagedOperands(problem));
  if (SizeBytes(problem.a.type) != 2 && (problem.a.column_major || !problem.b.column_major)) {
    return InvalidArgument("wgmma takes ", Name(problem.a.type),
                           " only where K is contiguous in A and B");
  }
  HONE_RETURN_IF_ERROR(CheckTmaProblem(problem));
  if (!problem.has_parts()) return absl::OkStatus();
  for (const PartOfB& part : PartsOfB(problem)) {
    if (!NeedsRepacking(problem, part.matrix)) continue;
    return InvalidArgument("it reads the parts of B in place, so their ",
                           problem.b.column_major ? "columns" : "rows",
                           " must start at multiples of ", kTmaAlignmentBytes, " bytes");
  }
  const absl::Status best = CheckRules(problem, target, Infer(problem, target, {}));
  return WithContext(best, "no tile suits the parts of B");
}

absl::Status CheckRules(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm90Block& block = settings.block;
  HONE_RETURN_IF_ERROR(CheckTypes(problem, block));
  HONE_RETURN_IF_ERROR(CheckPromotion(problem, block));
  HONE_RETURN_IF_ERROR(CheckGroups(problem, settings));
  HONE_RETURN_IF_ERROR(CheckConsumers(block));
  HONE_RETURN_IF_ERROR(CheckSlices(problem, block));
  HONE_RETURN_IF_ERROR(block.swap_ab && JoinsColumns(problem)
                           ? CheckJoinedRows(problem, block)
                           : CheckPairsAndBlocks(problem, block));
  HONE_RETURN_IF_ERROR(CheckParts(problem, block));
  HONE_RETURN_IF_ERROR(CheckRegisters(problem, block));
  HONE_RETURN_IF_ERROR(CheckCluster(settings));
  HONE_RETURN_IF_ERROR(CheckOrderOfK(problem, block));
  HONE_RETURN_IF_ERROR(CheckHeadStart(problem, block));
  for (const bool is_left : {true, false})
    HONE_RETURN_IF_ERROR(CheckOperand(block.Piece(is_left), block.Sharers(is_left)));
  HONE_RETURN_IF_ERROR(CheckShortTile(block));
  HONE_RETURN_IF_ERROR(CheckStrips(problem, block.strips));
  HONE_RETURN_IF_ERROR(CheckSharedMemory(
      block.stages, block.StageBytes(), block.SharedBytes(),
      SharedBytesLimit(target, block.blocks_per_sm),
      block.blocks_per_sm == 1
          ? ""
          : absl::StrCat(" for each block with blocks_per_sm=", block.blocks_per_sm)));
  return CheckBlockCount(problem, block);
}

}  // namespace hone::sm90
