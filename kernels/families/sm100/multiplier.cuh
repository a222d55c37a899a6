// The one thread that issues the matrix instructions of a block or a pair.
#pragma once

#include "kernels/device/ptx/tcgen05.cuh"
#include "kernels/families/sm100/buffers.cuh"
#include "kernels/families/tma/work.cuh"

namespace hone::device::sm100 {

template <layout::Sm100Block block>
class Multiplier {
 public:
  HONE_DEVICE explicit Multiplier(Buffers<block> buffers) : buffers_(buffers) {}

  HONE_DEVICE void Run(const Work<block>& work) {
    for (U32 index = work.First(); index < work.End(); index += work.Stride()) {
      const int steps = work.Steps(index);
      HONE_NO_UNROLL
      for (int step = 0; step < steps; ++step) MultiplyStage(step == 0, step == steps - 1);
    }
    if constexpr (kBlocks > 1) buffers_.Sums().WaitAllEmpty(sum_);
  }

 private:
  static constexpr int kBlocks = block.cluster_rows;
  static constexpr bool kWidens = block.Widens();
  static constexpr bool kInRuns = block.RunDepth() > 0;
  static constexpr int kRunDepth = kInRuns ? block.RunDepth() : block.tile_depth;
  static constexpr int kStep = block.InstructionDepth();

  HONE_DEVICE void MultiplyStage(bool is_first, bool is_last) {
    // The warps that fill a slot have seen their stage full.
    if constexpr (kWidens) {
      buffers_.Slots().WaitFull(slot_);
    } else {
      buffers_.Stages().WaitFull(stage_);
    }
    TensorFenceAfterSync();
    CopyScales();
    HONE_UNROLL
    for (int run = 0; run < block.tile_depth; run += kRunDepth) {
      const bool starts = kInRuns || is_first;
      if (starts) {
        buffers_.Sums().WaitEmpty(sum_);
        TensorFenceAfterSync();
      }
      HONE_UNROLL
      for (int k = run; k < run + kRunDepth; k += kStep) Issue(k, !starts || k > run);
      if (kInRuns || is_last) {
        TensorCommit<kBlocks>(buffers_.Sums().Full(sum_.stage));
        sum_.Advance();
      }
    }
    TensorCommit<kBlocks>(buffers_.Stages().Empty(stage_.stage));
    stage_.Advance();
    if constexpr (kWidens) {
      TensorCommit<kBlocks>(buffers_.Slots().Empty(slot_.stage));
      slot_.Advance();
    }
  }

  HONE_DEVICE void CopyScales() const {
    constexpr int kTiles = block.ScaleTiles();
    constexpr int kBands = 1 + block.RightBands();
    HONE_UNROLL
    for (int i = 0; i < kTiles * kBands; ++i) {
      TensorCopyScales<kBlocks>(buffers_.ScaleCells(stage_.stage, i % kBands, i / kBands),
                                layout::Tcgen05ScalesDescriptor(
                                    buffers_.ScaleTile(stage_.stage, i % kBands, i / kBands)));
    }
  }

  HONE_DEVICE static U64 DescriptorOf(const layout::OperandTile& tile, SharedAddress address,
                                      int k) {
    return layout::Tcgen05MatrixDescriptor(tile, address) +
           layout::DescriptorField(tile.Offset(0, k * tile.depth / block.tile_depth));
  }

  HONE_DEVICE void Issue(int k, bool accumulate) const {
    constexpr layout::Tcgen05Mma kMma = block.Mma();
    constexpr layout::OperandTile kLeft = block.Left();
    constexpr layout::OperandTile kRight = block.Right();
    constexpr int kTileScales = layout::TiledScales::kTileScales;
    const int scale = k / layout::DepthOf(kMma.scales);
    const SharedAddress stage = buffers_.Stage(stage_.stage);
    const MmaOperands mma = {.sums = buffers_.Accumulator(sum_.stage),
                             .right = DescriptorOf(kRight, stage + kLeft.Bytes(), k),
                             .instruction = kMma.Descriptor(scale % kTileScales),
                             .accumulate = accumulate};
    if constexpr (kWidens) {
      TensorMmaFromCells<kBlocks, kMma.Kind()>(mma, buffers_.Slot(slot_.stage) + k / 2);
    } else if constexpr (kMma.scales == layout::BlockScales::kNone) {
      TensorMma<kBlocks, kMma.Kind()>(mma, DescriptorOf(kLeft, stage, k));
    } else {
      TensorMmaScaled<kBlocks, kMma.Kind()>(
          mma, DescriptorOf(kLeft, stage, k),
          buffers_.ScaleCells(stage_.stage, 0, scale / kTileScales),
          buffers_.ScaleCells(stage_.stage, 1, scale / kTileScales));
    }
  }

  Buffers<block> buffers_;
  typename Buffers<block>::StageRing::Position stage_;
  typename Buffers<block>::SumRing::Position sum_;
  typename Buffers<block>::SlotRing::Position slot_;
};

}  // namespace hone::device::sm100
