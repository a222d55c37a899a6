// A warp's sums of one tile, as StripEpilogue takes them.
#pragma once

#include "kernels/device/epilogue/strip.cuh"
#include "kernels/device/scales.cuh"
#include "kernels/families/sm100/sum_reader.cuh"

namespace hone::device::sm100 {

// Those of one accumulator. A strip is loaded when it is asked for, and the accumulator goes back
// with the last, so that the tensor cores can refill it during that strip's epilogue.
template <layout::Sm100Block block, typename Sum>
class WholeSums {
  using Reader = SumReader<block>;
  static constexpr int kStrips = block.StripsOfWarp();

 public:
  struct Registers {
    HONE_DEVICE float Get(int index) const {
      return static_cast<float>(
          BitCast<Sum>(pieces[index / Reader::kPieceRegisters][index % Reader::kPieceRegisters]));
    }
    typename Reader::Piece pieces[Reader::kPieces];
  };

  HONE_DEVICE WholeSums(Reader& reader, const WarpTile<kStrips>& tile)
      : reader_(reader), tile_(tile) {
    reader.Await();
    if (!IsBusy(0)) reader.Release();
  }

  // Once for each strip that has rows, in order.
  HONE_DEVICE Registers operator[](int strip) const {
    Registers registers;
    HONE_UNROLL
    for (int piece = 0; piece < Reader::kPieces; ++piece)
      reader_.Load(strip, piece, registers.pieces[piece]);
    TensorWaitLoads();
    if (!IsBusy(strip + 1)) reader_.Release();
    return registers;
  }

 private:
  HONE_DEVICE bool IsBusy(int strip) const {
    return strip < kStrips && tile_.strips[strip % kStrips].rows > 0;
  }

  Reader& reader_;
  const WarpTile<kStrips>& tile_;
};

// Those of many accumulators, each a run of K with f32 scales of its own.
template <typename E, layout::Sm100Block block>
class ScaledSums {
  using Reader = SumReader<block>;
  static constexpr int kStrips = block.StripsOfWarp();
  static constexpr bool kGathersRows = block.gathers && !block.swap_ab;

 public:
  struct Registers {
    HONE_DEVICE float Get(int index) const { return sums[index]; }
    float sums[block.tile_columns / 2];
  };

  HONE_DEVICE ScaledSums(const ScaleTensors& scales, const EpilogueParams<E>& sizes,
                         const WarpTile<kStrips>& tile, int lane)
      : scales_(scales), sizes_(sizes), tile_(tile) {
    HONE_UNROLL
    for (int i = 0; i < 2 * kStrips; ++i) {
      const Strip& strip = tile.strips[i / 2];
      const int row = layout::AccumulatorRow(lane, 2 * (i % 2));
      // The products of rows past the end are dropped.
      if constexpr (kGathersRows) {
        lines_[i] = row < strip.rows ? sizes.groups.RowOfA(strip.row + row) : -1;
      } else {
        lines_[i] = row < strip.rows ? strip.row + row : 0;
      }
    }
  }

  // A run past the end of K has only zeros, which no scale may turn into NaN.
  HONE_DEVICE void AddRun(Reader& reader, int k, bool is_inside) {
    float of_rows[2 * kStrips] = {};
    float of_pieces[Reader::kPieces] = {};
    if (is_inside) LoadScales(k, of_rows, of_pieces);
    reader.Await();
    HONE_UNROLL
    for (int strip = 0; strip < kStrips; ++strip) {
      HONE_UNROLL
      for (int piece = 0; piece < Reader::kPieces; ++piece) {
        typename Reader::Piece bits;
        reader.Load(strip, piece, bits);
        TensorWaitLoads();
        float* const sums = strips_[strip].sums + piece * Reader::kPieceRegisters;
        HONE_UNROLL
        for (int i = 0; i < Reader::kPieceRegisters; ++i) {
          const float of_row = of_rows[2 * strip + i / 2 % 2];
          sums[i] = MultiplyAdd(BitCast<float>(bits[i]),
                                block.swap_ab ? of_row : of_row * of_pieces[piece], sums[i]);
        }
      }
    }
    reader.Release();
  }

  HONE_DEVICE const Registers& operator[](int strip) const { return strips_[strip]; }

 private:
  // Swapped, the rows are weights and the columns have no scales. Else a piece lies in one block of
  // B.
  HONE_DEVICE void LoadScales(int k, float (&of_rows)[2 * kStrips],
                              float (&of_pieces)[Reader::kPieces]) const {
    HONE_UNROLL
    for (int i = 0; i < 2 * kStrips; ++i) {
      if (kGathersRows && lines_[i] < 0) continue;
      of_rows[i] = Widen(LoadGlobal(ScaleAt<block.swap_ab ? block.grids.b : block.grids.a>(
          block.swap_ab ? scales_.b : scales_.a, tile_.batch, lines_[i], k)));
    }
    if constexpr (!block.swap_ab) {
      constexpr int kWidth = block.tile_columns / (block.HasHalves() ? 2 : 1);
      constexpr int kParts = E::kPairing == Pairing::kNone ? 1 : 2;
      const int first = tile_.strips[0].column * (kWidth / block.strips.columns);
      HONE_UNROLL
      for (int piece = 0; piece < Reader::kPieces; ++piece) {
        const int column = piece * Reader::kPieceColumns;
        const int n = first + column % kWidth + column / kWidth * sizes_.columns;
        of_pieces[piece] = LoadGlobal(
            ScaleAt<block.grids.b>(scales_.b, tile_.batch, Min(n, kParts * sizes_.columns - 1), k));
      }
    }
  }

  const ScaleTensors& scales_;
  const EpilogueParams<E>& sizes_;
  const WarpTile<kStrips>& tile_;
  int lines_[2 * kStrips] = {};
  Registers strips_[kStrips] = {};
};

}  // namespace hone::device::sm100
