// All that an sm100 block's knobs imply: its warps, tensor memory and shared memory.
#pragma once

#include "kernels/families/tma/block.h"
#include "kernels/layout/scales.h"
#include "kernels/layout/tcgen05_descriptors.h"
#include "kernels/layout/tensor_memory.h"

namespace hone::layout {

// Its cluster is one block or a pair, and it never splits K.
struct Sm100Block : TmaBlock {
  int accumulators = 0;
  AccessShape sum_load = AccessShape::k16x256;
  MmaType left_type = MmaType::kBF16;
  MmaType right_type = MmaType::kBF16;
  ScaleGrids grids;

  constexpr Tcgen05Mma Mma() const {
    return {left_type,      right_type,   tile_rows * cluster_rows, tile_columns, left_mn_major,
            right_mn_major, grids.b.tiled};
  }

  // The tensor cores apply one-byte scales. A stage has these tiles of them along K, for its band
  // of 128 rows and for each band of columns.
  constexpr int ScaleTiles() const {
    return grids.b.tiled == BlockScales::kNone
               ? 0
               : tile_depth / (TiledScales::kTileScales * grids.b.depth);
  }
  constexpr int RightBands() const { return tile_columns / TiledScales::kTileLines; }
  constexpr int ScaleTilesOfStage() const { return (1 + RightBands()) * ScaleTiles(); }

  // They cannot apply f32 scales. Each run of this much K then takes an accumulator, which the
  // epilogue's warps scale and add to sums in registers. Zero if there are no such scales.
  constexpr int RunDepth() const {
    const bool has_runs = grids.b.Exists() && grids.b.tiled == BlockScales::kNone;
    return has_runs ? Min(grids.b.depth & -grids.b.depth, tile_depth) : 0;
  }

  // Warps, in order: the epilogue's four, four that widen, the loader and the one that multiplies.
  constexpr int LoaderWarp() const { return (Widens() ? 2 : 1) * kWarpgroupWarps; }
  constexpr int Threads() const { return (LoaderWarp() + 2) * kWarpThreads; }
  // Each of an SM's four schedulers has 512 registers for each lane, shared by its warps.
  constexpr int Registers() const { return Min(255, 512 / DivideUp(LoaderWarp() + 2, 4) / 8 * 8); }

  // A warp of the epilogue has this many strips, which it loads in pieces of columns.
  constexpr int StripsOfWarp() const { return tile_rows / kStripRows / kWarpgroupWarps; }
  constexpr int PieceColumns() const {
    const int columns = tile_columns / (HasHalves() ? 2 : 1);
    return Min(columns & -columns, 32);
  }
  constexpr TensorAccess Load() const {
    const int lanes = sum_load == AccessShape::k32x32 ? 32 : 16;
    return {sum_load, PieceColumns() * lanes / kWarpThreads / TensorAccess{sum_load}.Registers()};
  }
  // Only 16x256b gives the epilogue's order of registers. The others pass through a piece of shared
  // memory, whose rows are padded against bank conflicts.
  constexpr int ExchangeRowBytes() const {
    return sum_load == AccessShape::k16x256 ? 0 : 4 * (PieceColumns() + 2);
  }
  constexpr int SumRegisters() const {
    return tile_columns / 2 * (RunDepth() > 0 ? StripsOfWarp() : 1);
  }

  // Columns of tensor memory, in order: accumulators, and then each stage's scales or the slots of
  // widened weights. An instruction and a later copy have no order, so stages share no scales.
  constexpr int SumColumns() const { return accumulators * tile_columns; }
  constexpr int ScaleColumns() const { return kScaleTileColumns * ScaleTilesOfStage(); }
  constexpr int SlotColumns() const { return Widens() ? tile_depth / 2 : 0; }
  constexpr int Slots() const {
    return Widens() ? Max(2, Min((kTensorColumns - SumColumns()) / SlotColumns(), 4)) : 0;
  }
  constexpr int UsedColumns() const {
    return SumColumns() + stages * ScaleColumns() + Slots() * SlotColumns();
  }
  constexpr int AllocatedColumns() const {
    int columns = 32;
    while (columns < UsedColumns()) columns *= 2;
    return columns;
  }

  // Shared memory, in order: stages, the epilogue's, the exchange, the groups' ends, the barriers
  // of stages, accumulators and slots, and the address of tensor memory.
  constexpr int ScalesOffset() const { return Left().Bytes() + Right().Bytes(); }
  constexpr int LoadedBytes() const {
    return ScalesOffset() + ScaleTilesOfStage() * TiledScales::kTileBytes;
  }
  constexpr int StageBytes() const { return RoundUp(LoadedBytes(), 1024); }
  constexpr int EpilogueOffset() const { return stages * StageBytes(); }
  constexpr int ExchangeOffset() const { return RoundUp(EpilogueOffset() + strips.Bytes(), 16); }
  constexpr int GroupsOffset() const {
    return ExchangeOffset() + kWarpgroupWarps * kStripRows * ExchangeRowBytes();
  }
  constexpr int BarriersOffset() const { return GroupsOffset() + GroupsBytes(); }
  constexpr int AddressOffset() const {
    return BarriersOffset() + 2 * (stages + accumulators + Slots()) * kMbarrierBytes;
  }
  constexpr int SharedBytes() const { return AddressOffset() + 4; }
};

}  // namespace hone::layout
