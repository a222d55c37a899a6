#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::gpu_model {

void WaitForStoreReads(int pending);

}  // namespace hone::gpu_model

namespace hone::device {

void PrefetchTensorMap(const TensorMap& map, HONE_SITE);
void TmaLoad(SharedAddress to, const TensorMap& map, int x, int y, int z, SharedAddress barrier,
             HONE_SITE);
void TmaLoadMulticast(SharedAddress to, const TensorMap& map, int x, int y, int z,
                      SharedAddress barrier, U16 blocks, HONE_SITE);
inline void TmaPrefetch(const TensorMap& map, int /*x*/, int /*y*/, int /*z*/, HONE_SITE) {
  PrefetchTensorMap(map, site);
}
void TmaStore(const TensorMap& map, int x, int y, int z, SharedAddress from, HONE_SITE);
void TmaStoreCommit();

template <int pending>
void TmaStoreWaitRead() {
  gpu_model::WaitForStoreReads(pending);
}

void FenceProxyAsync();

}  // namespace hone::device
