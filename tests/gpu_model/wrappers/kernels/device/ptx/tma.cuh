#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::gpu_model {

void WaitForStoreReads(int pending);
void GatherRows(int blocks, device::SharedAddress to, const device::TensorMap& map, int x,
                const int (&rows)[4], device::SharedAddress barrier, Site site);

}  // namespace hone::gpu_model

namespace hone::device {

void PrefetchTensorMap(const TensorMap& map, HONE_SITE);
void TmaLoad(SharedAddress to, const TensorMap& map, int x, int y, int z, SharedAddress barrier,
             HONE_SITE);
void TmaLoadMulticast(SharedAddress to, const TensorMap& map, int x, int y, int z,
                      SharedAddress barrier, U16 blocks, HONE_SITE);
void TmaLoadInPair(SharedAddress to, const TensorMap& map, int x, int y, int z,
                   SharedAddress barrier, HONE_SITE);
template <int blocks>
void TmaGather(SharedAddress to, const TensorMap& map, int x, const int (&rows)[4],
               SharedAddress barrier, HONE_SITE) {
  gpu_model::GatherRows(blocks, to, map, x, rows, barrier, site);
}
void TmaScatter(const TensorMap& map, int x, const int (&rows)[4], SharedAddress from, HONE_SITE);
void TmaStore(const TensorMap& map, int x, int y, int z, SharedAddress from, HONE_SITE);
void TmaStoreCommit();

template <int pending>
void TmaStoreWaitRead() {
  gpu_model::WaitForStoreReads(pending);
}

void FenceProxyAsync();
void FenceProxyAsyncGlobal();

}  // namespace hone::device
