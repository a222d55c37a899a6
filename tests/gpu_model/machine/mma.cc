// mma.sync.
#include "kernels/device/ptx/mma.cuh"

#include "tests/gpu_model/machine/collective.h"
#include "tests/gpu_model/machine/tensor_core.h"

namespace hone::gpu_model {

void IssueMma(MmaOperands operands, Site site) {
  Collective("mma.sync", Lanes::kAllInNoOrder, site, &operands, [&](Warp& warp) {
    thread_local std::array<Line, kWarpRows> left;
    thread_local std::array<Line, 8> right;
    for (int lane = 0; lane < kWarpLanes; ++lane) {
      const auto& own = OperandsOf<MmaOperands>(warp, lane);
      ReadFragment(own.left_type, own.left, lane, left.size(), left.data());
      ReadFragment(own.right_type, own.right, lane, right.size(), right.data());
    }
    for (int lane = 0; lane < kWarpLanes; ++lane) {
      AddProducts(operands.left_type, left.data(), right.data(), right.size(), lane, true,
                  OperandsOf<MmaOperands>(warp, lane).sums);
    }
  });
}

}  // namespace hone::gpu_model
