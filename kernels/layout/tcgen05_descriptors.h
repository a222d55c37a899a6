// The descriptors of Blackwell's matrix instruction: where its operands lie, and what it does.
#pragma once

#include "kernels/layout/tiled_scales.h"
#include "kernels/layout/wgmma_descriptor.h"

namespace hone::layout {

// Adding DescriptorField(offset) to the result moves its start address. An offset that no
// instruction follows has CUTLASS's value: a chunk within a row, and zero past a lone atom.
constexpr unsigned long long Tcgen05MatrixDescriptor(const OperandTile& tile, unsigned address) {
  using Bits = unsigned long long;
  const bool stays_in_a_row = !tile.mn_major && tile.swizzle_bytes > 0;
  int leading_bytes = stays_in_a_row ? kChunkBytes : LeadingByteOffset(tile);
  int stride_bytes = StrideByteOffset(tile);
  if (tile.extent <= (tile.mn_major ? tile.BoxInner() : kAtomRows)) {
    int& along_mn = tile.mn_major && tile.swizzle_bytes > 0 ? leading_bytes : stride_bytes;
    along_mn = 0;
  }
  const Bits mode = tile.wide_chunks            ? 1
                    : tile.swizzle_bytes == 128 ? 2
                    : tile.swizzle_bytes == 64  ? 4
                    : tile.swizzle_bytes == 32  ? 6
                                                : 0;
  return Bits{DescriptorField(address)}                // Bits 0 to 13.
         | Bits{DescriptorField(leading_bytes)} << 16  // Bits 16 to 29.
         | Bits{DescriptorField(stride_bytes)} << 32   // Bits 32 to 45.
         | Bits{1} << 46                               // The format's version.
         | mode << 61;
}

// That of a tile of scales, which tcgen05.cp takes as 32 rows of 16 bytes. The leading offset would
// lead to a row's second chunk, so it is unused; it has CUTLASS's value.
constexpr unsigned long long Tcgen05ScalesDescriptor(unsigned address) {
  using Bits = unsigned long long;
  return Bits{DescriptorField(address)} | Bits{DescriptorField(kChunkBytes)} << 16 |
         Bits{DescriptorField(kAtomRows * kChunkBytes)} << 32 | Bits{1} << 46;
}

enum class MmaType : unsigned char { kF16, kBF16, kTF32, kS8, kE4M3, kE5M2, kE2M1 };

// As the instruction names them: f16, tf32, i8, f8f6f4, mxf8f6f4, mxf4 and mxf4nvf4.
enum class MmaKind : unsigned char { kF16, kTF32, kI8, kF8, kMxF8, kMxF4, kNvF4 };

// One dense instruction, whose sums are f32, or s32 after s8. An e2m1 goes only with another, and
// with scales.
struct Tcgen05Mma {
  MmaType left = MmaType::kBF16;
  MmaType right = MmaType::kBF16;
  int rows = 0;  // Both are of a whole pair of blocks, if there is one.
  int columns = 0;
  bool left_mn_major = false;
  bool right_mn_major = false;
  BlockScales scales = BlockScales::kNone;

  constexpr MmaKind Kind() const {
    if (scales == BlockScales::kNv) return MmaKind::kNvF4;
    if (scales == BlockScales::kMx) return left == MmaType::kE2M1 ? MmaKind::kMxF4 : MmaKind::kMxF8;
    if (left == MmaType::kE4M3 || left == MmaType::kE5M2) return MmaKind::kF8;
    return left == MmaType::kS8     ? MmaKind::kI8
           : left == MmaType::kTF32 ? MmaKind::kTF32
                                    : MmaKind::kF16;
  }

  // Each kind of instruction numbers its own types.
  static constexpr unsigned CodeOf(MmaType type) {
    if (type == MmaType::kTF32) return 2;
    return type == MmaType::kF16 || type == MmaType::kE4M3 ? 0 : 1;
  }

  // `scale_byte` is where its first scale lies in a cell of tensor memory.
  constexpr unsigned Descriptor(unsigned scale_byte = 0) const {
    const unsigned shared = CodeOf(left) << 7 | CodeOf(right) << 10 |
                            (left_mn_major ? 1U << 15 : 0) | (right_mn_major ? 1U << 16 : 0) |
                            columns / 8 << 17 | rows / 16 << 24;
    if (scales == BlockScales::kNone) return shared | (left == MmaType::kS8 ? 2 : 1) << 4;
    return shared | scale_byte << 4 | scale_byte << 29 |
           (scales == BlockScales::kMx ? 1U << 23 : 0);
  }
};

}  // namespace hone::layout
