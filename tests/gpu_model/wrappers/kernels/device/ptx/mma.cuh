#pragma once

#include "kernels/device/prelude.cuh"
#include "kernels/device/ptx/type_names.cuh"

namespace hone::gpu_model {

// One lane's part in an mma.
struct MmaOperands {
  void* sums;
  DType left_type;
  const void* left;
  DType right_type;
  const void* right;
};

void IssueMma(MmaOperands operands, Site site);

}  // namespace hone::gpu_model

namespace hone::device {

template <typename Left, typename Right, typename Sum, typename Word>
void Mma(Sum (&sum)[4], const Word (&left)[4], Word first, Word second, HONE_SITE) {
  const Word right[2] = {first, second};
  gpu_model::IssueMma({sum, gpu_model::TypeOf<Left>(), left, gpu_model::TypeOf<Right>(), right},
                      site);
}

}  // namespace hone::device
