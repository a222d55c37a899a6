// The parameters of the steps around a layer's two products, for GPU and CPU kernels. A pair is a
// token and one of its experts, and the products have a row for each pair, sorted by expert.
#pragma once

#include "kernels/device/element.cuh"

namespace hone::device {

struct RouteParams {
  const int* ids;  // Each pair's expert. It may have any value.
  int* rows;       // Each pair's row, or -1 if its id is no expert's.
  int* tokens;     // Each row's token.
  int* ends;       // Of each expert's rows.
  int pairs;
  int groups;
};

template <typename T>
struct SumParams {
  const T* results;  // Their rows are padded to whole chunks of 16 bytes.
  I64 results_leading;
  const int* rows;
  const float* weights;
  GlobalTensor<T> d;
  int columns;
};

}  // namespace hone::device
