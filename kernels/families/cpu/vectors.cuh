// Vectors of the host compiler, which builds each operation from the target's instructions.
#pragma once

#include "kernels/device/types.cuh"

#define HONE_UNROLL_FULLY _Pragma("GCC unroll 32")

namespace hone::cpu {

using device::BF16;
using device::F16;
using device::I64;
using device::U16;
using device::U32;

// g++ loses the attribute from an alias template.
template <typename T, int lanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * lanes)));
};
template <typename T, int lanes>
using Lanes = typename VectorOf<T, lanes>::Type;

template <typename Vector>
HONE_INLINE Vector LoadBits(const void* from) {
  Vector vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

// Moves `lanes` elements between memory and a vector of sums. Narrowing rounds to nearest even.
template <int lanes>
struct Convert {
  using Floats = Lanes<float, lanes>;
  using Doubles = Lanes<double, lanes>;
  using Words = Lanes<U32, lanes>;
  using Integers = Lanes<int, lanes>;
  using Halves = Lanes<U16, lanes>;

  HONE_INLINE static Floats Load(const float* from) { return LoadBits<Floats>(from); }
  HONE_INLINE static Doubles Load(const double* from) { return LoadBits<Doubles>(from); }

  HONE_INLINE static Floats Load(const BF16* from) { return FloatsOf(LoadHalves(from) << 16); }

  HONE_INLINE static Floats Load(const F16* from) {
    const Words half = LoadHalves(from);
    const Words size = half & 0x7fff;
    const Words normal = (size << 13) + (kExponentGap << 23);
    const Words not_finite = normal + (kExponentGap << 23);
    const Words subnormal =
        WordsOf(__builtin_convertvector(__builtin_bit_cast(Integers, size), Floats) * 0x1p-24F);
    const Words wide = size < 0x400 ? subnormal : (size < 0x7c00 ? normal : not_finite);
    return FloatsOf(wide | (half & 0x8000) << 16);
  }

  HONE_INLINE static void Store(float* to, Floats values) {
    __builtin_memcpy(to, &values, sizeof values);
  }
  HONE_INLINE static void Store(U32* to, Words values) {
    __builtin_memcpy(to, &values, sizeof values);
  }
  HONE_INLINE static void Store(double* to, Doubles values) {
    __builtin_memcpy(to, &values, sizeof values);
  }

  HONE_INLINE static void Store(BF16* to, Floats values) {
    const Words wide = WordsOf(values);
    StoreHalves(to, (wide & 0x7fffffff) > kInfinity ? Words{} + 0x7fff : DropBits(wide, 16));
  }

  HONE_INLINE static void Store(F16* to, Floats values) {
    const Words size = WordsOf(values) & 0x7fffffff;
    const Words normal = DropBits(size - (kExponentGap << 23), 13);
    // The last place of a half is worth 2^-24, so this sum rounds as a subnormal f16 does.
    const Words subnormal = WordsOf(FloatsOf(size) + 0.5F) - WordsOf(Floats{} + 0.5F);
    const Words capped = normal < 0x7c00 ? normal : Words{} + 0x7c00;
    const Words half = size < (kExponentGap + 1) << 23 ? subnormal : capped;
    StoreHalves(to, size > kInfinity ? Words{} + 0x7fff : half | (WordsOf(values) >> 16 & 0x8000));
  }

 private:
  static constexpr U32 kExponentGap = 127 - 15;  // Between the biases of f32 and f16.
  static constexpr U32 kInfinity = 0x7f800000;

  HONE_INLINE static Floats FloatsOf(Words bits) { return __builtin_bit_cast(Floats, bits); }
  HONE_INLINE static Words WordsOf(Floats values) { return __builtin_bit_cast(Words, values); }

  HONE_INLINE static Words DropBits(Words bits, int count) {
    return (bits + ((1U << (count - 1)) - 1) + (bits >> count & 1)) >> count;
  }

  HONE_INLINE static Words LoadHalves(const void* from) {
    return __builtin_convertvector(LoadBits<Halves>(from), Words);
  }

  HONE_INLINE static void StoreHalves(void* to, Words words) {
    const Halves halves = __builtin_convertvector(words, Halves);
    __builtin_memcpy(to, &halves, sizeof halves);
  }
};

// The first `count` elements, then zeros. Nothing past them is read.
template <int lanes, typename Element>
HONE_INLINE auto LoadUpTo(const Element* from, int count) {
  if (__builtin_expect(count >= lanes, 1)) return Convert<lanes>::Load(from);
  Element some[lanes] = {};
  for (int i = 0; i < count; ++i) some[i] = from[i];
  return Convert<lanes>::Load(static_cast<const Element*>(some));
}

template <int lanes, typename Element, typename Vector>
HONE_INLINE void StoreUpTo(Element* to, Vector values, int count) {
  if (__builtin_expect(count >= lanes, 1)) return Convert<lanes>::Store(to, values);
  Element all[lanes];
  Convert<lanes>::Store(static_cast<Element*>(all), values);
  for (int i = 0; i < count; ++i) to[i] = all[i];
}

// Lanes `first`, `first` + 1, ... of `a` and `b`, in turns.
template <int lanes, int first, typename Vector, int... picks>
HONE_INLINE Vector Interleave(Vector a, Vector b) {
  constexpr int kDone = sizeof...(picks);
  if constexpr (kDone == lanes) {
    return __builtin_shufflevector(a, b, picks...);
  } else {
    return Interleave<lanes, first, Vector, picks..., first + kDone / 2 + kDone % 2 * lanes>(a, b);
  }
}

// Each round rotates the bits of an element's row and lane numbers by one.
template <int lanes, typename Vector>
HONE_INLINE void Transpose(Vector (&rows)[lanes]) {
  HONE_UNROLL_FULLY
  for (int round = 0; round < __builtin_ctz(lanes); ++round) {
    Vector mixed[lanes];
    HONE_UNROLL_FULLY
    for (int i = 0; i < lanes / 2; ++i) {
      mixed[2 * i] = Interleave<lanes, 0>(rows[i], rows[i + lanes / 2]);
      mixed[2 * i + 1] = Interleave<lanes, lanes / 2>(rows[i], rows[i + lanes / 2]);
    }
    HONE_UNROLL_FULLY
    for (int i = 0; i < lanes; ++i) rows[i] = mixed[i];
  }
}

}  // namespace hone::cpu
