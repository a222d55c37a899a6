// The shared-memory swizzles of TMA and the tensor cores.
#pragma once

namespace hone::layout {

// A swizzle permutes chunks of this size.
inline constexpr int kChunkBytes = 16;

// A swizzle's pattern repeats after this many rows, each as wide as the swizzle.
inline constexpr int kAtomRows = 8;

// Where the byte at `address` goes under a swizzle of 0, 32, 64 or 128 bytes: the bits from 4 up
// are XORed with those from 7 up. The hardware works on absolute addresses, so this takes an offset
// only from a multiple of the atom's size.
constexpr unsigned Swizzle(unsigned address, int swizzle_bytes) {
  const unsigned mask = swizzle_bytes == 0 ? 0 : swizzle_bytes / kChunkBytes - 1;
  return address ^ ((address >> 7 & mask) << 4);
}

// Blackwell has one more, of 128 bytes, whose chunks are twice as wide and whose atoms half as
// high.
inline constexpr int kWideChunkAtomRows = 4;
constexpr unsigned SwizzleWideChunks(unsigned address) {
  return address ^ ((address >> 7 & 3) << 5);
}

}  // namespace hone::layout
