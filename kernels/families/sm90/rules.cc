// What sm90 cannot do. An error names the knob, the rule and the numbers.
#include <algorithm>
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
  if (block.schedule == Schedule::kStaggered && block.consumers == 1) {
    return InvalidArgument("the staggered schedule takes 2 or 3 consumers, not 1");
  }
  if (block.Slabs() % block.ConsumersPerTile() != 0) {
    return InvalidArgument(block.consumers, " consumers cannot share the ", block.tile_rows,
                           " rows of a tile, since each multiplies 64 at a time");
  }
  return absl::OkStatus();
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
  if (block.head_start == layout::HeadStart::kB)
    return InvalidArgument("head_start=b cannot tell which groups have rows");
  if (block.gathers && (block.swap_ab ? block.cluster_rows : block.cluster_columns) > 1) {
    return InvalidArgument("a cluster cannot share gathered rows, which TMA does not load");
  }
  if (block.gathers && block.tile_depth * block.right_bits > 32 * 128) {
    return InvalidArgument("a tile's gathered rows have up to 512 bytes of K");
  }
  return absl::OkStatus();
}

absl::Status CheckHeadStart(const Problem& problem, const Sm90Block& block) {
  if (block.head_start != layout::HeadStart::kB || !NeedsRepacking(problem, problem.b))
    return absl::OkStatus();
  return InvalidArgument("head_start=b would read B's aligned copy before it is made");
}

}  // namespace

int SharedBytesLimit(const Target& target, int blocks_per_sm) {
  constexpr int kReservedBytesPerBlock = 1024;
  return (target.shared_bytes_per_block + kReservedBytesPerBlock) / blocks_per_sm -
         kReservedBytesPerBlock;
}

absl::Status CheckProblem(const Problem& problem, const Target& /*target*/) {
  if (problem.a.type == DType::kF32 || problem.a.type == DType::kF64) {
    return InvalidArgument("wgmma does not multiply ", Name(problem.a.type));
  }
  HONE_RETURN_IF_ERROR(CheckScaleStage(problem));
  HONE_RETURN_IF_ERROR(CheckStagedOperands(problem));
  if (SizeBytes(problem.a.type) != 2 && (problem.a.column_major || !problem.b.column_major)) {
    return InvalidArgument("wgmma takes ", Name(problem.a.type),
                           " only where K is contiguous in A and B");
  }
  return CheckTmaProblem(problem);
}

absl::Status CheckRules(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm90Block& block = settings.block;
  HONE_RETURN_IF_ERROR(CheckTypes(problem, block));
  HONE_RETURN_IF_ERROR(CheckPromotion(problem, block));
  HONE_RETURN_IF_ERROR(CheckGroups(problem, settings));
  HONE_RETURN_IF_ERROR(CheckConsumers(block));
  HONE_RETURN_IF_ERROR(CheckPairsAndBlocks(problem, block));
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
