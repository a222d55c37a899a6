// How the matrix instructions spell their depth and types, for the "C" constraint of inline PTX.
// Each multiplies 32 bytes of K.
#pragma once

#include "kernels/device/types.cuh"

namespace hone::device {

template <typename Left, typename Right>
struct TypeNames;

#define HONE_TYPE_NAMES(Left, Right, depth, sum, operands)              \
  template <>                                                           \
  struct TypeNames<Left, Right> {                                       \
    static constexpr char kOfWgmma[] = depth sum operands;              \
    static constexpr char kOfMma[] = depth ".row.col" sum operands sum; \
  };
HONE_TYPE_NAMES(BF16, BF16, "k16", ".f32", ".bf16.bf16")
HONE_TYPE_NAMES(F16, F16, "k16", ".f32", ".f16.f16")
HONE_TYPE_NAMES(TF32, TF32, "k8", ".f32", ".tf32.tf32")
HONE_TYPE_NAMES(E4M3, E4M3, "k32", ".f32", ".e4m3.e4m3")
HONE_TYPE_NAMES(E4M3, E5M2, "k32", ".f32", ".e4m3.e5m2")
HONE_TYPE_NAMES(E5M2, E4M3, "k32", ".f32", ".e5m2.e4m3")
HONE_TYPE_NAMES(E5M2, E5M2, "k32", ".f32", ".e5m2.e5m2")
HONE_TYPE_NAMES(I8, I8, "k32", ".s32", ".s8.s8")
#undef HONE_TYPE_NAMES

}  // namespace hone::device
