// An input's elements as they wait in registers. Widening one would wait for its load.
#pragma once

#include "kernels/device/epilogue/epilogue.cuh"
#include "kernels/device/ptx/memory.cuh"

namespace hone::device {

template <typename T>
HONE_DEVICE U32 LoadRawBits(const T* from) {
  const T element = LoadGlobal(from);
  if constexpr (sizeof(T) == 8) {
    return BitCast<U32>(static_cast<float>(element));
  } else {
    return BitCast<Unsigned<sizeof(T)>>(element);
  }
}

// Bits of zero give zero.
template <Port port>
HONE_DEVICE float FromRawBits(U32 bits) {
  using T = Stored<port.type>;
  if constexpr (sizeof(T) == 8) {
    return BitCast<float>(bits);
  } else {
    return Widen(BitCast<T>(static_cast<Unsigned<sizeof(T)>>(bits)));
  }
}

}  // namespace hone::device
