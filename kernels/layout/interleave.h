// The order of interleaved weights along K.
#pragma once

namespace hone::layout {

inline constexpr int kInterleavedRunBytes = 16;

constexpr int InterleavedRunValues(int value_bits) { return kInterleavedRunBytes * 8 / value_bits; }

// Where the value of `k` lies. Each run, taken as rows of eight, is transposed. So one word holds
// all that a lane of a matrix instruction needs of the run, with the halves of a pair 16 bits
// apart.
constexpr unsigned InterleavedPlace(unsigned k, int value_bits) {
  const unsigned run = InterleavedRunValues(value_bits);
  return k / run * run + k % 8 * (run / 8) + k % run / 8;
}

}  // namespace hone::layout
