// Elements, as the reference reads and rounds them. Like all of this folder's .cuh files it builds
// for the host and with NVRTC, and includes nothing that a family's kernel uses.
#pragma once

#include "kernels/problem/encoding.cuh"

namespace hone::reference {

using Bits = unsigned long long;
using Index = long long;

using Type = DType;

template <typename To, typename From>
inline To BitCast(From from) {
  return __builtin_bit_cast(To, from);
}

// Both zeros of the exponent and its all-ones need care; the rest is a shift and a new bias.
inline float WidenF16(unsigned bits) {
  const unsigned shifted = (bits & 0x7fff) << 13;
  const float subnormal = BitCast<float>(shifted + (113U << 23)) - 0x1p-14F;
  const unsigned normal = shifted + ((shifted >= (31U << 23) ? 224U : 112U) << 23);
  const unsigned magnitude = shifted < (1U << 23) ? BitCast<unsigned>(subnormal) : normal;
  return BitCast<float>(magnitude | (bits & 0x8000) << 16);
}

inline float WidenBF16(unsigned bits) { return BitCast<float>(bits << 16); }

// Both round to nearest even.
inline unsigned NarrowF16(float value) {
  const auto bits = BitCast<unsigned>(value);
  const unsigned magnitude = bits & 0x7fffffff;
  // Floats from 0.5 to 1 are as far apart as f16's subnormals, so that the sum does the rounding.
  const unsigned subnormal = BitCast<unsigned>(BitCast<float>(magnitude) + 0.5F) - (126U << 23);
  const unsigned normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const unsigned finite = magnitude < (113U << 23) ? subnormal : normal;
  const unsigned beyond = magnitude > (255U << 23) ? 0x7fff : 0x7c00;
  return (bits >> 16 & 0x8000) | (magnitude < (143U << 23) ? finite : beyond);
}

inline unsigned NarrowBF16(float value) {
  const auto bits = BitCast<unsigned>(value);
  return (bits & 0x7fffffff) > (255U << 23) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <typename Real = double>
inline Real Decode(Type type, Bits bits) {
  if (type == Type::kF64) return static_cast<Real>(BitCast<double>(bits));
  const auto low = static_cast<unsigned>(bits);
  if (type == Type::kF32 || type == Type::kTF32) return BitCast<float>(low);
  if (type == Type::kF16) return WidenF16(low);
  return type == Type::kBF16 ? WidenBF16(low) : static_cast<Real>(LoadElement(type, &bits));
}

// Rounds through f32, as a kernel with an f32 accumulator does. It never reverses an order, so the
// ends of an interval may be rounded one by one.
inline Bits Encode(Type type, double value) {
  if (type == Type::kF64) return BitCast<Bits>(value);
  const auto single = static_cast<float>(value);
  if (type == Type::kF32) return BitCast<unsigned>(single);
  // Exact in tf32, however a kernel drops the other bits.
  if (type == Type::kTF32) return BitCast<unsigned>(single) >> 13 << 13;
  if (type == Type::kF16) return NarrowF16(single);
  if (type == Type::kBF16) return NarrowBF16(single);
  Bits bits = 0;
  StoreElement(type, type == Type::kS32 ? value : single, &bits);
  return bits;
}

inline Bits LoadBits(Type type, Bits address, Index offset) {
  if (type == Type::kF64) return reinterpret_cast<const Bits*>(address)[offset];
  if (SizeBytes(type) == 4) return reinterpret_cast<const unsigned*>(address)[offset];
  if (SizeBytes(type) == 1) return reinterpret_cast<const unsigned char*>(address)[offset];
  return reinterpret_cast<const unsigned short*>(address)[offset];
}

inline void StoreBits(Type type, Bits address, Index offset, Bits bits) {
  if (type == Type::kF64) {
    reinterpret_cast<Bits*>(address)[offset] = bits;
  } else if (SizeBytes(type) == 4) {
    reinterpret_cast<unsigned*>(address)[offset] = static_cast<unsigned>(bits);
  } else if (SizeBytes(type) == 1) {
    reinterpret_cast<unsigned char*>(address)[offset] = static_cast<unsigned char>(bits);
  } else {
    reinterpret_cast<unsigned short*>(address)[offset] = static_cast<unsigned short>(bits);
  }
}

// The element that memory filled with a 16-bit pattern holds. An 8-bit one is its high byte.
inline Bits Repeated(Type type, unsigned pattern) {
  if (type == Type::kF64) return pattern * 0x0001'0001'0001'0001ULL;
  if (SizeBytes(type) == 1) return pattern >> 8;
  return SizeBytes(type) == 4 ? pattern * 0x0001'0001ULL : pattern;
}

}  // namespace hone::reference
