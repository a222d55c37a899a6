// All that an sm90 block's knobs imply: its warps, registers and shared memory.
#pragma once

#include "kernels/families/tma/block.h"
#include "kernels/layout/scales.h"

namespace hone::layout {

// How the consumer warpgroups share the tensor cores.
enum class Schedule : unsigned char {
  kCooperative,  // Each takes some rows of every tile.
  kStaggered,    // The same, each a stage behind the last, so that their epilogues come apart.
  kPingPong,     // Two take whole tiles in turn: one multiplies while the other stores.
  kSliced,       // Each takes a slice of every stage's K, and the first adds up their sums.
};

struct Sm90Block : TmaBlock {
  int consumers = 0;
  Schedule schedule = Schedule::kCooperative;
  int mma_depth = 0;  // Stages that a consumer multiplies at once.
  int blocks_per_sm = 1;
  int promote = 0;  // The K of partial sums, which are then scaled and added. Zero for none.
  ScaleStage scales;

  constexpr int Slices() const { return schedule == Schedule::kSliced ? consumers : 1; }
  constexpr int SliceDepth() const { return tile_depth / Slices(); }
  // The K that a consumer issues before it waits, if it has partial sums or widened operands.
  constexpr int RunDepth() const {
    return promote > 0 ? promote : Widens() ? Min(SliceDepth(), 128) : 0;
  }
  // The K of weights that it loads before it widens any. Those in the plain order take four times
  // the registers.
  constexpr int FetchedDepth() const { return interleaved ? Min(RunDepth(), 512 / left_bits) : 32; }

  // A slab is the 64 rows of one wgmma. A tile of fewer rows still multiplies a whole slab: the
  // other rows come from the rest of the stage, and their products are dropped.
  constexpr int Slabs() const { return DivideUp(tile_rows, kWgmmaRows); }
  constexpr int Strips() const { return DivideUp(tile_rows, kStripRows); }
  constexpr int StripsInSpan() const { return strips.span_rows / kStripRows; }
  // Those that share a tile's rows.
  constexpr int ConsumersPerTile() const {
    return schedule == Schedule::kPingPong ? 1 : consumers / Slices();
  }
  constexpr int SlabsPerConsumer() const { return Slabs() / ConsumersPerTile(); }
  constexpr int ConsumerWarps() const { return consumers * kWarpgroupWarps; }
  // They copy by cp.async what TMA cannot: scales, and gathered rows.
  constexpr int CopierWarps() const { return gathers ? 2 : scales.Bytes() > 0 ? 1 : 0; }
  constexpr ScaleTile ScalesOfA() const { return swap_ab ? scales.right : scales.left; }
  constexpr ScaleTile ScalesOfB() const { return swap_ab ? scales.left : scales.right; }
  constexpr int AccumulatorRegisters() const {
    return (SlabsPerConsumer() + (promote > 0 ? 1 : 0)) * tile_columns / 2;
  }
  // For the left operand, and the scales of a slab's columns, unless they share one.
  constexpr int OperandRegisters() const {
    const int column_scales = Min(scales.right.RowWords(), tile_columns / 4);
    return (Widens() ? RunDepth() / 4 + 8 : 0) + (column_scales > 1 ? column_scales : 0);
  }

  // Each of an SM's four schedulers has 512 registers for each lane, shared by its warps.
  constexpr int RegistersAtLaunch() const {
    const int warps_per_scheduler =
        DivideUp((ConsumerWarps() + 1 + CopierWarps()) * blocks_per_sm, 4);
    return Min(255, 512 / warps_per_scheduler / 8 * 8);
  }
  // Whether the producer is a whole warpgroup, so that it can give its registers to the consumers.
  constexpr bool MovesRegisters() const {
    const bool busy = strips.IsBusy() || pairing != epilogue::Pairing::kNone;
    // Four consumers leave it too few to give any.
    return consumers > 1 && consumers < 4 && blocks_per_sm == 1 &&
           AccumulatorRegisters() + OperandRegisters() > RegistersAtLaunch() / (busy ? 4 : 2);
  }
  constexpr int ProducerRegisters() const {
    if (CopierWarps() > 0 || max_groups > 0) return AccumulatorRegisters() >= 176 ? 40 : 56;
    return consumers == 3 ? 32 : AccumulatorRegisters() >= 192 ? 24 : 40;
  }
  // The threads that gather a row of A together, and the chunks of it that each takes for a stage.
  constexpr int GatherLanes() const { return Min(GatheredRowChunks(), 8); }
  constexpr int GatherPasses() const { return GatheredRowChunks() / GatherLanes(); }
  constexpr int GatheredRowChunks() const {
    return Tile(!swap_ab).depth * Tile(!swap_ab).element_bytes / kChunkBytes;
  }
  // The rows that each of those threads has.
  constexpr int GatherRounds() const {
    if (!gathers) return 0;
    return DivideUp(Tile(!swap_ab).extent * GatherLanes(), CopierWarps() * kWarpThreads);
  }
  // Those whose indices stay in registers. The others' are loaded for each stage, which takes
  // registers too.
  constexpr int KeptGatherRounds() const {
    const int most = blocks_per_sm >= 3 ? 2 : ProducerRegisters() <= 40 ? 4 : 16;
    return Min(GatherRounds(), most);
  }
  constexpr int ConsumerRegisters() const {
    if (!MovesRegisters()) return RegistersAtLaunch();
    return ((consumers + 1) * RegistersAtLaunch() - ProducerRegisters()) / consumers / 8 * 8;
  }
  constexpr int Threads() const {
    return consumers * kWarpgroupThreads +
           (MovesRegisters() ? kWarpgroupThreads : (1 + CopierWarps()) * kWarpThreads);
  }

  // Shared memory, in order: stages, the epilogue's, other blocks' partial sums, other
  // slices' sums, the stages' scales, the groups' ends, barriers.
  constexpr int StageBytes() const { return Left().Bytes() + Right().Bytes(); }
  constexpr int EpilogueOffset() const { return RoundUp(stages * StageBytes(), 1024); }
  constexpr int PartialsOffset() const { return RoundUp(EpilogueOffset() + strips.Bytes(), 16); }
  constexpr int StripSumBytes() const { return kStripRows * tile_columns * 4; }
  constexpr int TileSumBytes() const { return Strips() * StripSumBytes(); }
  constexpr int PartialsBytes() const {
    return DivideUp(Strips(), StripsInSpan() * split_k) * StripsInSpan() * (split_k - 1) *
           StripSumBytes();
  }
  constexpr int SlicesOffset() const { return PartialsOffset() + PartialsBytes(); }
  constexpr int ScalesOffset() const {
    return RoundUp(SlicesOffset() + (Slices() - 1) * TileSumBytes(), scales.AlignBytes());
  }
  // A stage has room for two laps' scales, so that they need not queue behind its tiles.
  constexpr int GroupsOffset() const { return ScalesOffset() + 2 * stages * scales.Bytes(); }
  constexpr int PipelineBarriersOffset() const { return GroupsOffset() + GroupsBytes(); }
  constexpr int PartialsBarrierOffset() const {
    return PipelineBarriersOffset() + 2 * stages * kMbarrierBytes;
  }
  constexpr int SharedBytes() const { return PartialsBarrierOffset() + kMbarrierBytes; }
};

}  // namespace hone::layout
