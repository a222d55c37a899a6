#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::gpu_model {

// Each checks and records an ordinary access, and returns where its bytes are.
const void* ReadGlobal(const void* address, int bytes, int align_bytes, Site site);
void* WriteGlobal(void* address, int bytes, int align_bytes, Site site);
const void* ReadShared(device::SharedAddress address, int bytes, int align_bytes, Site site);
void* WriteShared(device::SharedAddress address, int bytes, int align_bytes, Site site);

}  // namespace hone::gpu_model

namespace hone::device {

template <typename T>
T LoadGlobal(const T* from, HONE_SITE) {
  return *static_cast<const T*>(gpu_model::ReadGlobal(from, sizeof(T), alignof(T), site));
}

template <typename T>
void StoreGlobal(T* to, const T& value, HONE_SITE) {
  *static_cast<T*>(gpu_model::WriteGlobal(to, sizeof(T), alignof(T), site)) = value;
}

void PrefetchToL2(const void* from, HONE_SITE);

template <typename T>
T LoadShared(SharedAddress from, HONE_SITE) {
  return *static_cast<const T*>(gpu_model::ReadShared(from, sizeof(T), alignof(T), site));
}

template <typename T>
void StoreShared(SharedAddress to, const T& value, HONE_SITE) {
  *static_cast<T*>(gpu_model::WriteShared(to, sizeof(T), alignof(T), site)) = value;
}

}  // namespace hone::device
