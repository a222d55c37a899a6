// All that kernel sources may assume. NVRTC has no standard headers, and the tests build the same
// sources with the host compiler.
#pragma once

#include "kernels/device/ptx/builtins.cuh"
#include "support/arithmetic.h"
