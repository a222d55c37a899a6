// All that an sm80 block's knobs imply: its warps, registers and shared memory.
#pragma once

#include "kernels/layout/accumulator.h"
#include "kernels/layout/operand_tile.h"
#include "kernels/layout/pass_tile.h"
#include "kernels/layout/scales.h"

namespace hone::layout {

// The block computes left * right, in mma's terms: rows run along the left operand and columns
// along the right one. Those are A and B, or for widened weights the transposes of B and A.
struct Sm80Block {
  int tile_rows = 0;
  int tile_columns = 0;
  int tile_depth = 0;
  bool left_mn_major = false;
  bool right_mn_major = false;
  int left_bits = 16;  // Of a value.
  int right_bits = 16;
  bool a_in_chunks = false;  // Whether its contiguous dimension ends with a whole copy.
  bool b_in_chunks = false;
  bool interleaved = false;  // Of widened weights.
  int stages = 0;
  int warps_down = 1;
  int warps_across = 1;
  int warps_deep = 1;     // They share each stage's K.
  int promote_depth = 0;  // The K of partial sums, which are then scaled and added. Zero for none.
  ScaleStage scales;
  PassTile pass;
  int real_bytes = 4;  // Of the epilogue's arithmetic.

  constexpr bool Widens() const { return left_bits < right_bits; }
  constexpr OperandTile Left() const {
    return TileOfValues(tile_rows, tile_depth, left_mn_major, left_bits);
  }
  constexpr OperandTile Right() const {
    return TileOfValues(tile_columns, tile_depth, right_mn_major, right_bits);
  }

  constexpr int Threads() const { return warps_down * warps_across * warps_deep * kWarpThreads; }
  constexpr int WarpRows() const { return tile_rows / warps_down; }
  constexpr int WarpColumns() const { return tile_columns / warps_across; }
  constexpr int WarpDepth() const { return tile_depth / warps_deep; }
  constexpr int InstructionDepth() const { return right_bits == 64 ? 8 : 256 / right_bits; }
  // Weights are widened, and f64's K is ordered, for two instructions at a time.
  constexpr int MinWarpDepth() const {
    return InstructionDepth() * (Widens() || right_bits == 64 ? 2 : 1);
  }

  constexpr int SumBytes() const { return right_bits == 64 ? 8 : 4; }
  constexpr int AccumulatorRegisters() const {
    return WarpRows() * WarpColumns() / kWarpThreads * SumBytes() / 4 * (promote_depth > 0 ? 2 : 1);
  }
  constexpr int FragmentRegisters() const {
    return (WarpRows() + WarpColumns()) / 4 * SumBytes() / 4;
  }
  // Whether a warp loads the next stage's first operands before its last instructions of this one.
  // That takes registers, and the scales of sums are read after those instructions.
  constexpr bool LooksAhead() const {
    return (scales.Bytes() == 0 || scales.scales_weights) &&
           AccumulatorRegisters() + FragmentRegisters() * (Widens() ? 4 : 2) <= 192;
  }

  // Shared memory holds stages, each with its scales. Then the epilogue takes their place: the sums
  // of each part of K, as rows of its pass, and its spare room.
  constexpr int ScalesOffset() const { return Left().Bytes() + Right().Bytes(); }
  constexpr int StageBytes() const { return RoundUp(ScalesOffset() + scales.Bytes(), 128); }
  constexpr bool TransposesSums() const { return pass.swapped != Widens(); }
  // The padding spreads a warp's stores over the banks.
  constexpr int SumsPitch() const {
    return tile_rows * tile_columns / pass.rows + (TransposesSums() ? 4 : 8);
  }
  constexpr int PartBytes() const { return pass.rows * SumsPitch() * SumBytes(); }
  constexpr int EpilogueBytes() const {
    return warps_deep * PartBytes() + pass.SpareSums() * real_bytes;
  }
  constexpr int SharedBytes() const { return Max(stages * StageBytes(), EpilogueBytes()); }
};

}  // namespace hone::layout
