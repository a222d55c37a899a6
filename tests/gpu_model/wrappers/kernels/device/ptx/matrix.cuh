#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::gpu_model {

// One lane's part in an ldmatrix or stmatrix.
struct MatrixOperands {
  device::SharedAddress row;
  bool transposed;
  int matrices;
  device::U32* registers[4];
};

void MoveMatrices(bool to_shared, MatrixOperands operands, Site site);

}  // namespace hone::gpu_model

namespace hone::device {

template <bool transposed>
void StoreMatrices(SharedAddress row, U32 first, U32 second, HONE_SITE) {
  gpu_model::MoveMatrices(true, {row, transposed, 2, {&first, &second}}, site);
}

template <bool transposed>
void StoreMatrices(SharedAddress row, U32 first, U32 second, U32 third, U32 fourth, HONE_SITE) {
  gpu_model::MoveMatrices(true, {row, transposed, 4, {&first, &second, &third, &fourth}}, site);
}

template <bool transposed>
void LoadMatrices(SharedAddress row, U32& first, U32& second, HONE_SITE) {
  gpu_model::MoveMatrices(false, {row, transposed, 2, {&first, &second}}, site);
}

template <bool transposed>
void LoadMatrices(SharedAddress row, U32& first, U32& second, U32& third, U32& fourth, HONE_SITE) {
  gpu_model::MoveMatrices(false, {row, transposed, 4, {&first, &second, &third, &fourth}}, site);
}

}  // namespace hone::device
