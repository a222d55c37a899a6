// Adds up a tile's inputs of the form sum(s[m,k/16]) while the tensor cores work. Each step of the
// main loop adds the batch of terms that the step before sent for, and sends for the next, so that
// no step waits for a load that it made itself.
#pragma once

#include "kernels/device/epilogue/raw_bits.cuh"
#include "kernels/device/epilogue/reduce.cuh"
#include "kernels/device/epilogue/strip.cuh"
#include "kernels/device/ptx/registers.cuh"

namespace hone::device {

// A line is one of D's rows. Neighbouring lanes share each line, and take runs of its terms in
// turn. Every method is for all lanes.
template <typename E, layout::StripLayout strip_layout>
class RowSums {
 public:
  using Batch = Tensors<E, strip_layout.swapped>;
  static constexpr int kLanes = strip_layout.LanesOfRowSum();
  static constexpr int kLines = strip_layout.RowSumsOfLane();

  // With swapped operands, which of the tile's columns the lane's `line` is. It is the warp's only
  // if that is before EndColumn().
  HONE_DEVICE static int ColumnOf(int warp, int lane, int line) {
    return FirstColumn(warp) + (layout::kWarpThreads * line + lane) / kLanes;
  }
  HONE_DEVICE static int EndColumn(int warp) { return FirstColumn(warp) + kOfWarp; }

  // Sends for the first batch of the inputs that have a bit in `needs`.
  HONE_DEVICE void Start(const Batch& tensors, const WarpTile<strip_layout.strips>& tile, U32 needs,
                         int warp, int lane) {
    ForEachSum([&]<int i, Port port>() {
      Sum& sum = sums_[i];
      HONE_UNROLL
      for (int line = 0; line < kLines; ++line) {
        const int m = (needs >> i & 1) != 0 ? RowOfD(tile, warp, lane, line) : -1;
        const bool exists = m >= 0 && tensors.template Has<port>(m, m);
        sum.lines[line] = exists ? tensors.template At<port>(m, m) : nullptr;
        sum.totals[line] = 0;
      }
      sum.terms = tensors.template Terms<port>();
      sum.next = 0;
      Load<port>(lane, sum);
    });
  }

  HONE_DEVICE void Advance(int lane) {
    ForEachSum([&]<int i, Port port>() {
      Sum& sum = sums_[i];
      if (sum.next >= sum.terms) return;
      Add<port>(sum);
      // Else the compiler would load into other registers before it adds, and then wait for the
      // loads to move them.
      HONE_UNROLL
      for (float& total : sum.totals) total = BitCast<float>(Opaque(BitCast<int>(total)));
      sum.next = Opaque(sum.next);
      Load<port>(lane, sum);
    });
  }

  // Adds whatever the main loop had no steps for.
  HONE_DEVICE void Finish(int lane) {
    ForEachSum([&]<int i, Port port>() {
      Sum& sum = sums_[i];
      Add<port>(sum);
      HONE_NO_UNROLL
      while (sum.next < sum.terms) {
        Load<port>(lane, sum);
        Add<port>(sum);
      }
      // All else is cleared, so that it holds no register during the epilogue.
      Sum finished;
      HONE_UNROLL
      for (int line = 0; line < kLines; ++line)
        finished.totals[line] = CombineLanes<Reducer::kSum, kLanes>(sum.totals[line]);
      sum = finished;
    });
  }

  template <int input>
  HONE_DEVICE float Total(int line) const {
    return sums_[input].totals[line];
  }

  // Without swapped operands, that of the lane's upper or lower row in a strip's accumulators.
  template <int input>
  HONE_DEVICE float TotalOfRow(int lane, int strip, int half) const {
    if constexpr (kSplitsQuads) {
      const float own = Total<input>(strip);
      const float other = ShuffleXor(own, kLanes);
      return half == HalfOf(lane) ? own : other;
    } else {
      return 2 * strip + half < kLines ? Total<input>(2 * strip + half) : 0;
    }
  }

 private:
  static constexpr int kOfWarp = strip_layout.RowSumsOfWarp();
  static constexpr int kRun = layout::kRowSumRun;
  static constexpr int kRuns = strip_layout.RunsOfRowSum();
  // Four lanes hold the accumulators of two rows of a strip. Here each pair of them takes one.
  static constexpr bool kSplitsQuads = !strip_layout.swapped && kLanes == 2;

  HONE_DEVICE static int HalfOf(int lane) { return lane >> 1 & 1; }
  HONE_DEVICE static int FirstColumn(int warp) {
    return strip_layout.SharesRowSums() ? warp * kOfWarp : 0;
  }

  struct Sum {
    const void* lines[kLines] = {};  // Null for a line that the tile does not need.
    Vector<U32, kRun> loaded[kLines][kRuns] = {};
    float totals[kLines] = {};
    int next = 0;  // The first term of the next batch.
    int terms = 0;
  };

  template <typename Visit>
  HONE_DEVICE static void ForEachSum(Visit visit) {
    ForEach<E::kInputs.kSize>([&]<int i>() {
      constexpr Port kPort = E::kInputs[i];
      if constexpr (kPort.IsRowSum()) visit.template operator()<i, kPort>();
    });
  }

  // Negative if no warp needs the line from this one.
  HONE_DEVICE static int RowOfD(const WarpTile<strip_layout.strips>& tile, int warp, int lane,
                                int line) {
    if constexpr (strip_layout.swapped) {
      bool is_needed = strip_layout.SharesRowSums();
      HONE_UNROLL
      for (const Strip& strip : tile.strips) is_needed |= strip.rows > 0;
      const Strip& strip = tile.strips[0];
      const int column = ColumnOf(warp, lane, line);
      return is_needed && column < Min(strip.columns, EndColumn(warp)) ? strip.column + column : -1;
    } else {
      const Strip& strip = tile.strips[kSplitsQuads ? line : line / 2];
      const int row = layout::AccumulatorRow(lane, 2 * (kSplitsQuads ? HalfOf(lane) : line % 2));
      return row < strip.rows ? strip.row + row : -1;
    }
  }

  template <Port port>
  HONE_DEVICE static void Load(int lane, Sum& sum) {
    constexpr bool kAligned = (strip_layout.aligned_sums >> port.tensor & 1) != 0;
    HONE_UNROLL
    for (int line = 0; line < kLines; ++line) {
      const auto* const terms = static_cast<const Stored<port.type>*>(sum.lines[line]);
      const int end = terms == nullptr ? 0 : sum.terms;
      HONE_UNROLL
      for (int run = 0; run < kRuns; ++run) {
        const int first = sum.next + (run * kLanes + lane % kLanes) * kRun;
        Vector<U32, kRun>& loaded = sum.loaded[line][run];
        loaded = {};
        if constexpr (kAligned) {
          if (first < end)
            loaded = LoadGlobal(reinterpret_cast<const Vector<U32, kRun>*>(terms + first));
        } else {
          HONE_UNROLL
          for (int v = 0; v < kRun; ++v) {
            if (first + v < end) loaded.values[v] = LoadRawBits(terms + first + v);
          }
        }
      }
    }
    sum.next += kRuns * kLanes * kRun;
  }

  template <Port port>
  HONE_DEVICE static void Add(Sum& sum) {
    HONE_UNROLL
    for (int line = 0; line < kLines; ++line) {
      HONE_UNROLL
      for (const Vector<U32, kRun>& run : sum.loaded[line]) {
        const auto term = [&run](int v) { return FromRawBits<port>(run.values[v]); };
        sum.totals[line] += (term(0) + term(1)) + (term(2) + term(3));
      }
    }
  }

  Sum sums_[Max(E::kInputs.kSize, 1)];  // By input. The others' take no register.
};

}  // namespace hone::device
