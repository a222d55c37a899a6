// The inputs that configs are verified and timed on. An element follows from its place alone, so
// that an input can be checked without a copy of it.
#pragma once

#include "kernels/reference/view.cuh"

namespace hone::reference {

enum class Data : int { kIntegers, kRandom };

enum class Role : int {
  kLeft,
  kRight,
  kOfEpilogue,    // Scales and zero points too.
  kIndices,       // Made by the host.
  kBlockScales,   // They have no sign.
  kWeightScales,  // Any weight times one of them is exact in 16 bits, so a kernel may round that.
  kFineWeightScales,  // The same for weights of four significant bits.
  kRowTerms,          // They have no sign, so that their sum has a root and a logarithm.
};

// SplitMix64's output function.
inline Bits Scramble(Bits bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

inline Bits RandomBits(int seed, Index index) {
  return Scramble((static_cast<Bits>(index) + (static_cast<Bits>(seed + 1) << 48)) *
                  0x9e3779b97f4a7c15);
}

// Nearly normal, with mean 0 and deviation 1: a sum of four uniform numbers. It is never zero, and
// the irrational factor fills the significand of any type.
inline double RandomValue(int seed, Index index) {
  const Bits bits = RandomBits(seed, index);
  const auto sum = static_cast<int>((bits & 0xffff) + (bits >> 16 & 0xffff) +
                                    (bits >> 32 & 0xffff) + (bits >> 48));
  return (sum - 131069.5) * (1.7320508075688772 / 65536);
}

// An epilogue's integers are -4 to 4, and never 0.
//
// Those of A and B are 1 and -1, so every product counts. After the first kUnpaired steps of K,
// runs of kRun steps come in pairs whose products cancel. A sum over any range of K is thus at most
// 2 * kRun, which bf16 holds exactly, however long K is. And since kRun is a prime that no tile
// shares, a lost or repeated k-step leaves its partners uncancelled.
inline constexpr Index kUnpaired = 64;
inline constexpr Index kRun = 127;

inline double IntegerValue(int seed, Role role, const View& view, Place place) {
  if (role != Role::kLeft && role != Role::kRight) {
    const Bits bits = RandomBits(seed, view.Offset(place));
    return static_cast<double>(1 + bits / 2 % 4) * (bits % 2 == 0 ? 1 : -1);
  }
  Index& k = role == Role::kLeft ? place.column : place.row;
  const bool repeats = k >= kUnpaired && (k - kUnpaired) % (2 * kRun) >= kRun;
  if (repeats) k -= kRun;
  const bool negative = (RandomBits(seed, view.Offset(place)) & 1) != 0;
  return negative != (repeats && role == Role::kLeft) ? -1 : 1;
}

// From a quarter to four, or its negative.
inline double WeightScale(int seed, Role role, Index index) {
  const Bits bits = RandomBits(seed, index);
  const Bits eighths = 8 + (role == Role::kFineWeightScales ? bits / 8 % 8 : 0);
  return static_cast<double>(eighths << bits / 2 % 4) / (bits % 2 == 0 ? 32 : -32);
}

// An element of an input. Random integers of A and B fill their type.
inline Bits TestBits(Data data, int seed, Role role, const View& view, Index offset) {
  if (data == Data::kRandom && (role == Role::kWeightScales || role == Role::kFineWeightScales))
    return Encode(view.type, WeightScale(seed, role, offset));
  if (ValuesInElement(view.type) == 1) {
    const double size = view.type == Type::kS8 && role != Role::kOfEpilogue ? 48 : 1;
    const double value = data == Data::kRandom
                             ? size * RandomValue(seed, offset)
                             : IntegerValue(seed, role, view, view.PlaceOf(offset));
    const bool has_sign = role != Role::kBlockScales && role != Role::kRowTerms;
    return Encode(view.type, has_sign ? value : fabs(value));
  }
  if (data == Data::kRandom) return RandomBits(seed, offset) & 0xff;
  View values = view;
  (view.column_major ? values.rows : values.columns) *= 2;
  values.leading *= 2;
  const auto half = [&](Index at) {
    const auto value = static_cast<int>(IntegerValue(seed, role, values, values.PlaceOf(at)));
    if (IsFp4(view.type)) return value < 0 ? 0xaU : 2U;
    return static_cast<unsigned>(view.type == Type::kU4 ? value + 8 : value) & 0xf;
  };
  return half(2 * offset) | half(2 * offset + 1) << 4;
}

}  // namespace hone::reference
