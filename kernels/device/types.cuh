// Integer types, and 16- and 8-bit floats as bits.
#pragma once

#include "kernels/problem/dtype_enum.cuh"

// For a function that GPU kernels and CPU kernels share.
#ifdef __CUDA_ARCH__
#define HONE_INLINE __device__ __forceinline__
#else
#define HONE_INLINE [[gnu::always_inline]] inline
#endif

namespace hone::device {

using U8 = unsigned char;
using U16 = unsigned short;
using U32 = unsigned int;
using U64 = unsigned long long;
using I8 = signed char;
using I64 = long long;

struct F16 {
  U16 bits;
};

struct BF16 {
  U16 bits;
};

struct E4M3 {
  U8 bits;
};

struct E5M2 {
  U8 bits;
};

// A power of two.
struct E8M0 {
  U8 bits;
};

// An f32 of which the top 19 bits count.
struct TF32 {
  U32 bits;
};

// These hold two values, the first in the low half.
struct S4 {
  U8 bits;
};
struct U4 {
  U8 bits;
};
struct E2M1 {
  U8 bits;
};

template <typename A, typename B>
inline constexpr bool kSame = false;
template <typename A>
inline constexpr bool kSame<A, A> = true;

template <typename T>
inline constexpr int kValuesIn = kSame<T, S4> || kSame<T, U4> || kSame<T, E2M1> ? 2 : 1;

template <bool first, typename First, typename Second>
struct EitherOf {
  using Type = First;
};
template <typename First, typename Second>
struct EitherOf<false, First, Second> {
  using Type = Second;
};
template <bool first, typename First, typename Second>
using Either = typename EitherOf<first, First, Second>::Type;

template <int index, typename First, typename... Rest>
struct TypeAt : TypeAt<index - 1, Rest...> {};
template <typename First, typename... Rest>
struct TypeAt<0, First, Rest...> {
  using Type = First;
};

// The type of an element in memory.
template <DType type>
using Stored = typename TypeAt<static_cast<int>(type), BF16, F16, float, double, E4M3, E5M2, I8,
                               int, TF32, S4, U4, E4M3, E2M1, E2M1, E8M0>::Type;

template <typename To, typename From>
HONE_INLINE To BitCast(From value) {
  return __builtin_bit_cast(To, value);
}

// `count` elements that are loaded or stored by one instruction.
template <typename T, int count>
struct alignas(sizeof(T) * count) Vector {
  T values[count];
};

// An operand in global memory, as plan::AddTensor passes it. Strides are in elements.
template <typename T>
struct GlobalTensor {
  T* data;
  I64 leading;
  I64 batch_stride;
};

template <int bytes>
struct UnsignedOf {
  using Type = U32;
};
template <>
struct UnsignedOf<2> {
  using Type = U16;
};
template <>
struct UnsignedOf<1> {
  using Type = U8;
};
template <int bytes>
using Unsigned = typename UnsignedOf<bytes>::Type;

// An address in the shared-memory window: a block's own, or from MapToBlock() a peer's.
using SharedAddress = U32;

// Opaque; made by the driver.
struct alignas(64) TensorMap {
  U64 words[16];
};

}  // namespace hone::device
