// The reference's product. Types are run-time arguments, so one binary serves every problem whose
// sums have the type HONE_REAL.
#pragma once

#include "kernels/reference/gpu_parameters.cuh"
#include "kernels/reference/product.cuh"

namespace hone::reference {

inline constexpr int kPatch = 4;  // Each thread has a square of the tile.
static_assert(kThreads * kPatch * kPatch == kTile * kTile);

template <typename Real>
struct Sums {
  double sum[kPatch][kPatch];
  Real magnitude[kPatch][kPatch];
};

template <typename Real>
inline void AddChunk(const Panel<Real>& a, const Panel<Real>& b, int row, int column,
                     Sums<Real>& sums) {
  Real part[kPatch][kPatch] = {};
#pragma unroll 8
  for (int k = 0; k < kChunk; ++k) {
    for (int i = 0; i < kPatch; ++i) {
      for (int j = 0; j < kPatch; ++j) {
        part[i][j] += a.at[k][row + i] * b.at[k][column + j];
        sums.magnitude[i][j] += fabs(a.at[k][row + i]) * fabs(b.at[k][column + j]);
      }
    }
  }
  for (int i = 0; i < kPatch; ++i) {
    for (int j = 0; j < kPatch; ++j) sums.sum[i][j] += part[i][j];
  }
}

template <typename Real>
inline void MultiplyTile(const Product& product, Place corner) {
  __shared__ Panel<Real> a;
  __shared__ Panel<Real> b;
  const int row = threadIdx.x / (kTile / kPatch) * kPatch;
  const int column = threadIdx.x % (kTile / kPatch) * kPatch;
  Sums<Real> sums = {};
  for (Index k = 0; k < product.depth(); k += kChunk) {
    for (int i = threadIdx.x; i < kTile * kChunk; i += kThreads) {
      LoadPanelElement<true>(product, {corner.batch, corner.row, k}, i, a);
      LoadPanelElement<false>(product, {corner.batch, corner.column, k}, i, b);
    }
    __syncthreads();
    AddChunk(a, b, row, column, sums);
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < kPatch * kPatch; ++i) {
    const int down = i / kPatch;
    const int across = i % kPatch;
    Finish(product, {corner.batch, corner.row + row + down, corner.column + column + across},
           sums.sum[down][across], sums.magnitude[down][across]);
  }
}

template <typename Real>
inline void Multiply(const Product& product) {
  for (Index tile = blockIdx.x; tile < product.tiles(); tile += gridDim.x) {
    MultiplyTile<Real>(product, product.CornerOf(tile));
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, sizeof(HONE_REAL) == 4 ? 2 : 1)
    reference_product(const __grid_constant__ Product product) {
  Multiply<HONE_REAL>(product);
}

}  // namespace hone::reference
