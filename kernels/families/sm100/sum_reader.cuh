// Takes accumulators from tensor memory into a warp's registers, in the order of
// kernels/layout/accumulator.h.
#pragma once

#include "kernels/device/ptx/memory.cuh"
#include "kernels/families/sm100/buffers.cuh"

namespace hone::device::sm100 {

// Every method is for all lanes.
template <layout::Sm100Block block>
class SumReader {
 public:
  static constexpr int kPieceColumns = block.PieceColumns();
  static constexpr int kPieces = block.tile_columns / kPieceColumns;
  static constexpr int kPieceRegisters = kPieceColumns / 2;
  using Piece = U32[kPieceRegisters];

  HONE_DEVICE SumReader(Buffers<block> buffers, int warp, int lane)
      : buffers_(buffers), warp_(warp), lane_(lane) {}

  HONE_DEVICE void Await() const {
    buffers_.Sums().WaitFull(at_);
    TensorFenceAfterSync();
  }

  // TensorWaitLoads() must follow.
  HONE_DEVICE void Load(int strip, int piece, Piece& bits) const {
    const U32 columns = buffers_.Accumulator(at_.stage) + piece * kPieceColumns;
    if constexpr (kRowBytes == 0) {
      TensorLoad<kAccess.shape, kAccess.repeats>(columns + LanesOf(warp_, strip), bits);
    } else {
      U32 loaded[kAccess.Registers()];
      TensorLoad<kAccess.shape, kAccess.repeats>(
          columns + LanesOf(warp_, kTakesBothStrips ? 0 : strip), loaded);
      TensorWaitLoads();
      Exchange(!kTakesBothStrips || lane_ / layout::kStripRows == strip, loaded, bits);
    }
  }

  // Gives the accumulator back, and moves on to the next.
  HONE_DEVICE void Release() {
    buffers_.TellMultiplier(buffers_.Sums().Empty(at_.stage), lane_);
    at_.Advance();
  }

 private:
  static constexpr layout::TensorAccess kAccess = block.Load();
  static constexpr bool kTakesBothStrips = kAccess.shape == layout::AccessShape::k32x32;
  static constexpr int kRowBytes = block.ExchangeRowBytes();
  static constexpr int kExchangeOffset = block.ExchangeOffset();

  template <int count>
  HONE_DEVICE void Exchange(bool in_strip, const U32 (&loaded)[count], Piece& bits) const {
    constexpr layout::TensorAccess kLoad = kAccess;
    const auto at = [this](int row, int column) {
      return SharedBase() + kExchangeOffset + (warp_ * layout::kStripRows + row) * kRowBytes +
             4 * column;
    };
    HONE_UNROLL
    for (int i = 0; i < count; ++i) {
      const layout::TensorCell cell = kLoad.CellOf(lane_, i);
      if (in_strip) StoreShared(at(cell.lane % layout::kStripRows, cell.column), loaded[i]);
    }
    SyncWarp();
    HONE_UNROLL
    for (int i = 0; i < kPieceRegisters; i += 2) {
      const auto pair = LoadShared<Vector<U32, 2>>(
          at(layout::AccumulatorRow(lane_, i), layout::AccumulatorColumn(lane_, i)));
      bits[i] = pair.values[0];
      bits[i + 1] = pair.values[1];
    }
    SyncWarp();
  }

  Buffers<block> buffers_;
  int warp_;
  int lane_;
  typename Buffers<block>::SumRing::Position at_;
};

}  // namespace hone::device::sm100
