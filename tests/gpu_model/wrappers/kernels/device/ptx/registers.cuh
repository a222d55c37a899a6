#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::gpu_model {

void SetRegisters(int per_thread, Site site);

}  // namespace hone::gpu_model

namespace hone::device {

template <int per_thread>
void ShrinkRegisters(HONE_SITE) {
  gpu_model::SetRegisters(per_thread, site);
}

template <int per_thread>
void GrowRegisters(HONE_SITE) {
  gpu_model::SetRegisters(per_thread, site);
}

template <typename T>
T Opaque(T value) {
  return value;
}

template <typename T>
T Detached(T value) {
  return value;
}

}  // namespace hone::device
