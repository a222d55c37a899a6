#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::gpu_model {

void StartCopy(device::SharedAddress to, const void* from, int bytes, int inside, Site site);
void WaitForCopies(int pending);

}  // namespace hone::gpu_model

namespace hone::device {

template <int bytes>
void CopyAsync(SharedAddress to, const void* from, int inside, HONE_SITE) {
  gpu_model::StartCopy(to, from, bytes, inside, site);
}

inline void CopyAsyncOrZeros(SharedAddress to, const void* from, bool reads, HONE_SITE) {
  gpu_model::StartCopy(to, from, 16, reads ? 16 : 0, site);
}

void CopyAsyncCommit();

template <int pending>
void CopyAsyncWait() {
  gpu_model::WaitForCopies(pending);
}

void CopyAsyncArrive(SharedAddress barrier, HONE_SITE);

}  // namespace hone::device
