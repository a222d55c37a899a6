// The 64-bit descriptor by which wgmma finds an operand in shared memory.
#pragma once

#include "kernels/layout/operand_tile.h"

namespace hone::layout {

// One wgmma multiplies this many rows, and this many bytes of K.
inline constexpr int kWgmmaRows = 64;
inline constexpr int kWgmmaDepthBytes = 32;

// The two strides trade roles in an unswizzled MN-major tile. A swizzled K-major one ignores the
// leading offset, since one instruction stays within a row of an atom.
constexpr int LeadingByteOffset(const OperandTile& tile) {
  return tile.mn_major && tile.swizzle_bytes == 0 ? tile.AtomBytes() : tile.BoxBytes();
}

constexpr int StrideByteOffset(const OperandTile& tile) {
  return tile.mn_major && tile.swizzle_bytes == 0 ? tile.BoxBytes() : tile.AtomBytes();
}

// An address or offset as a descriptor holds it: 18 bits, without the lowest four.
constexpr unsigned DescriptorField(unsigned bytes) { return (bytes & 0x3FFFF) >> 4; }

// Adding DescriptorField(offset) to the result moves its start address.
constexpr unsigned long long WgmmaDescriptor(const OperandTile& tile, unsigned address) {
  using Bits = unsigned long long;
  const Bits mode = tile.swizzle_bytes == 128  ? 1
                    : tile.swizzle_bytes == 64 ? 2
                    : tile.swizzle_bytes == 32 ? 3
                                               : 0;
  return Bits{DescriptorField(address)}                          // Bits 0 to 13.
         | Bits{DescriptorField(LeadingByteOffset(tile))} << 16  // Bits 16 to 29.
         | Bits{DescriptorField(StrideByteOffset(tile))} << 32   // Bits 32 to 45.
         | mode << 62;
}

}  // namespace hone::layout
