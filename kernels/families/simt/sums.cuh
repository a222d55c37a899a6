// A thread's tile of sums.
#pragma once

#include "kernels/device/prelude.cuh"
#include "kernels/device/ptx/pairs.cuh"
#include "kernels/device/ptx/registers.cuh"

namespace hone::device {

template <typename Sum, int rows, int columns>
class ThreadSums {
 public:
  HONE_DEVICE Sum Get(int row, int column) const { return Detached(sums_[row][column]); }

  HONE_DEVICE void AddProducts(const Sum (&outer)[rows], const Sum (&inner)[columns]) {
    HONE_UNROLL
    for (int i = 0; i < rows; ++i) {
      HONE_UNROLL
      for (int step = 0; step < columns; ++step) {
        // Back and forth, so that each instruction has an operand of the one before.
        const int j = i % 2 == 0 ? step : columns - 1 - step;
        if constexpr (kSame<Sum, int>) {
          sums_[i][j] = static_cast<int>(static_cast<U32>(sums_[i][j]) + outer[i] * inner[j]);
        } else {
          sums_[i][j] = MultiplyAdd(outer[i], inner[j], sums_[i][j]);
        }
      }
    }
  }

 private:
  Sum sums_[rows][columns] = {};
};

// Two neighbours share a register and an instruction.
template <int rows, int columns>
class ThreadSums<F16, rows, columns> {
 public:
  HONE_DEVICE float Get(int row, int column) const {
    return Widen(F16{static_cast<U16>(pairs_[row][column / 2] >> column % 2 * 16)});
  }

  HONE_DEVICE void AddProducts(const F16 (&outer)[rows], const F16 (&inner)[columns]) {
    const auto pair = [](F16 low, F16 high) { return BitCast<U32>(Vector<F16, 2>{{low, high}}); };
    HONE_UNROLL
    for (int i = 0; i < rows; ++i) {
      HONE_UNROLL
      for (int j = 0; j < columns; j += 2) {
        pairs_[i][j / 2] = MultiplyAddPairs<F16>(pair(outer[i], outer[i]),
                                                 pair(inner[j], inner[j + 1]), pairs_[i][j / 2]);
      }
    }
  }

 private:
  U32 pairs_[rows][columns / 2] = {};
};

}  // namespace hone::device
