// TMA's limits, and recipes for the tensor maps of batches of matrices.
#pragma once

#include "kernels/families/common/operand_plan.h"

namespace hone {

// What TMA asks of addresses and strides.
inline constexpr int kTmaAlignmentBytes = kCopyAlignmentBytes;
inline constexpr int kWidestSwizzleBytes = 128;
inline constexpr int64_t kMaxTmaStrideBytes = (int64_t{1} << 40) - 1;

// What one copy moves.
struct Box {
  int inner;
  int outer;
  int swizzle_bytes;
  int l2_promotion_bytes = 0;
  bool rounds_to_tf32 = false;
  bool wide_chunks = false;
  // For gather4 and scatter4, whose maps have no batches and boxes of one row.
  bool by_rows = false;
};

struct MapRecipe {
  View view;
  Box box;
};

// Adds the condition under which TMA can step through its batches.
void RequireShortBatches(v1::Plan& plan, int operand, const View& view);

void WriteTensorMap(const MapRecipe& recipe, v1::TensorMap& map);

}  // namespace hone
