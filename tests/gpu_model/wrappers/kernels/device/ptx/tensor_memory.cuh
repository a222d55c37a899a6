#pragma once

#include "kernels/device/prelude.cuh"
#include "kernels/layout/tensor_memory.h"

namespace hone::gpu_model {

// One lane's part in a tcgen05.ld or tcgen05.st.
struct CellOperands {
  bool stores;
  layout::AccessShape shape;
  int repeats;
  device::U32 address;
  device::U32* registers;
  int count;
};

void AllocateColumns(int blocks, device::SharedAddress to, int columns, Site site);
void FreeColumns(int blocks, device::U32 address, int columns, Site site);
void MoveCells(CellOperands operands, Site site);

}  // namespace hone::gpu_model

namespace hone::device {

template <int blocks>
void TensorAllocate(SharedAddress to, int columns, HONE_SITE) {
  gpu_model::AllocateColumns(blocks, to, columns, site);
}

template <int blocks>
void TensorFree(U32 address, int columns, HONE_SITE) {
  gpu_model::FreeColumns(blocks, address, columns, site);
}

void TensorFenceBeforeSync();
void TensorFenceAfterSync();
void TensorWaitLoads(HONE_SITE);
void TensorWaitStores(HONE_SITE);

template <layout::AccessShape shape, int repeats, int count>
void TensorLoad(U32 address, U32 (&registers)[count], HONE_SITE) {
  gpu_model::MoveCells({false, shape, repeats, address, registers, count}, site);
}

inline void TensorStoreOperands(U32 address, const U32 (&left)[2][4], HONE_SITE) {
  U32 registers[8];
  __builtin_memcpy(registers, left, sizeof registers);
  gpu_model::MoveCells({true, layout::AccessShape::k16x128, 4, address, registers, 8}, site);
}

}  // namespace hone::device
