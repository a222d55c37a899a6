// What the 32 bits of a tcgen05.mma's instruction descriptor say.
#pragma once

#include <cstdint>

#include "kernels/device/ptx/tcgen05.cuh"
#include "kernels/problem/dtype_enum.cuh"
#include "tests/gpu_model/machine/fault.h"

namespace hone::gpu_model {

struct Instruction {
  struct Side {
    DType type;  // kMXFP4 for any e2m1.
    bool mn_major;
    int lines;       // Of both blocks, in a pair.
    int scale_byte;  // In a cell.
  };

  Side left;
  Side right;
  int depth;
  int scales = 0;  // Of each line.
  DType scale_type = DType::kE8M0;
};

// Reports bits that are reserved or not modelled, and shapes that the instruction lacks.
Instruction DecodeInstruction(const Tcgen05Operands& operands, const Origin& origin);

}  // namespace hone::gpu_model
