// Converting a 16-bit matrix for OpenBLAS, which has no such types. It is part of the baseline's
// time, so it is vectorised and uses every core.
#pragma once

#include "kernels/reference/view.cuh"

namespace hone {

// Each view is one matrix, with the same sizes and order. One is f32 and the other a 16-bit type.
// One caller at a time.
void ConvertMatrix(const reference::View& from, const reference::View& to);

}  // namespace hone
