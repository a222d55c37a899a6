// Where a warp's strip of accumulators lies in the output.
#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::device {

// In the accumulator's terms: rows run along M, or along N when A and B are swapped.
struct Strip {
  int row;
  int column;
  int batch;
  int rows;     // From `row` to the end of the tile or of the output. May be negative.
  int columns;  // From `column` to the end of the output. May be negative.
};

}  // namespace hone::device
