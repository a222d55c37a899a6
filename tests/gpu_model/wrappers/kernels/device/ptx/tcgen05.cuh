#pragma once

#include "kernels/device/prelude.cuh"
#include "kernels/layout/tcgen05_descriptors.h"

namespace hone::device {

struct MmaOperands {
  U32 sums;
  U64 right;
  U32 instruction;
  bool accumulate;
};

}  // namespace hone::device

namespace hone::gpu_model {

struct Tcgen05Operands {
  int blocks;
  layout::MmaKind kind;
  device::MmaOperands mma;
  device::U64 left;
  bool left_in_cells = false;
  device::U32 left_scales = 0;
  device::U32 right_scales = 0;
};

void IssueTcgen05(const Tcgen05Operands& operands, Site site);
void CopyScaleTile(int blocks, device::U32 to, device::U64 from, Site site);
void CommitTcgen05(int blocks, device::SharedAddress barrier, Site site);

}  // namespace hone::gpu_model

namespace hone::device {

template <int blocks, layout::MmaKind kind>
void TensorMma(const MmaOperands& mma, U64 left, HONE_SITE) {
  static_assert(kind < layout::MmaKind::kMxF8);
  gpu_model::IssueTcgen05({blocks, kind, mma, left}, site);
}

template <int blocks, layout::MmaKind kind>
void TensorMmaFromCells(const MmaOperands& mma, U32 left, HONE_SITE) {
  static_assert(kind < layout::MmaKind::kMxF8);
  gpu_model::IssueTcgen05({blocks, kind, mma, left, true}, site);
}

template <int blocks, layout::MmaKind kind>
void TensorMmaScaled(const MmaOperands& mma, U64 left, U32 left_scales, U32 right_scales,
                     HONE_SITE) {
  static_assert(kind >= layout::MmaKind::kMxF8);
  gpu_model::IssueTcgen05({blocks, kind, mma, left, false, left_scales, right_scales}, site);
}

template <int blocks>
void TensorCopyScales(U32 to, U64 from, HONE_SITE) {
  gpu_model::CopyScaleTile(blocks, to, from, site);
}

template <int blocks>
void TensorCommit(SharedAddress barrier, HONE_SITE) {
  gpu_model::CommitTcgen05(blocks, barrier, site);
}

}  // namespace hone::device
