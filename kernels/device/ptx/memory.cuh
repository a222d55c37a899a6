// Ordinary loads and stores. T takes 2, 4, 8 or 16 bytes, and its address is a multiple of that.
#pragma once

#include "kernels/device/prelude.cuh"

namespace hone::device {

template <typename T>
HONE_DEVICE T LoadGlobal(const T* from) {
  __builtin_assume(__isGlobal(from));
  return *from;
}

template <typename T>
HONE_DEVICE void StoreGlobal(T* to, const T& value) {
  __builtin_assume(__isGlobal(to));
  *to = value;
}

// It reads no value, so it needs no order with any write.
HONE_DEVICE void PrefetchToL2(const void* from) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(from));
}

template <typename T>
HONE_DEVICE T LoadShared(SharedAddress from) {
  return *static_cast<const T*>(__cvta_shared_to_generic(from));
}

template <typename T>
HONE_DEVICE void StoreShared(SharedAddress to, const T& value) {
  *static_cast<T*>(__cvta_shared_to_generic(to)) = value;
}

}  // namespace hone::device
