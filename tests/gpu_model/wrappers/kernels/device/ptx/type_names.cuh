#pragma once

#include "kernels/device/types.cuh"
#include "kernels/problem/dtype_enum.cuh"

namespace hone::gpu_model {

template <typename T>
constexpr DType TypeOf() {
  using device::kSame;
  if (kSame<T, device::BF16>) return DType::kBF16;
  if (kSame<T, device::F16>) return DType::kF16;
  if (kSame<T, device::TF32>) return DType::kTF32;
  if (kSame<T, device::E4M3>) return DType::kE4M3;
  if (kSame<T, device::E5M2>) return DType::kE5M2;
  return kSame<T, double> ? DType::kF64 : DType::kS8;
}

}  // namespace hone::gpu_model
