// A matrix in shared memory, as the ISA's matrix descriptors and canonical layouts define it.
#pragma once

#include <array>

#include "tests/gpu_model/machine/addressing.h"

namespace hone::gpu_model {

class SharedMatrix {
 public:
  static constexpr int kChunkBytes = 16;

  static SharedMatrix OfWgmma(uint64_t bits, bool mn_major, const Origin& origin) {
    return {bits, std::array{0, 128, 64, 32}[bits >> 62], false, mn_major, origin};
  }

  static SharedMatrix OfTcgen05(uint64_t bits, bool mn_major, const Origin& origin) {
    constexpr uint64_t kFields = 0xe00e3fff3fff3fff;
    const int swizzle = std::array{0, 128, 128, -1, 64, -1, 32, -1}[bits >> 61];
    if ((bits & ~kFields) != uint64_t{1} << 46 || swizzle < 0)
      Fail(kUndefined, origin, "gives 0x", absl::Hex(bits),
           ", which is no matrix descriptor of tcgen05");
    return {bits, swizzle, bits >> 61 == 1, mn_major, origin};
  }

  bool mn_major() const { return mn_major_; }
  bool wide_chunks() const { return wide_chunks_; }

  // Reads 32 bytes of K from each of `count` lines, 16 bytes at a time along the major dimension.
  // Calls `use(line, k, chunk)` with the place of a chunk's first element.
  template <typename Use>
  void Read(const Thread& thread, Block& block, const Access& access, int element_bytes, int first,
            int count, Use use) const {
    const int elements = kChunkBytes / element_bytes;
    for (int line = 0; line < count; line += mn_major_ ? elements : 1) {
      for (int k = 0; k < 2 * elements; k += mn_major_ ? 1 : elements)
        use(line, k, Chunk(thread, block, access, element_bytes, first + line, k));
    }
  }

  const std::byte* Chunk(const Thread& thread, Block& block, const Access& access,
                         int element_bytes, int line, int k) const {
    const uint32_t offset =
        mn_major_ ? OffsetOf(k, line * element_bytes) : OffsetOf(line, k * element_bytes);
    const std::byte* chunk = SharedBytes(block, access.origin, offset, kChunkBytes);
    block.history.Read(thread, access, offset, kChunkBytes);
    return chunk;
  }

 private:
  SharedMatrix(uint64_t bits, int swizzle, bool wide_chunks, bool mn_major, const Origin& origin)
      : start_(Bytes(bits)),
        leading_(Bytes(bits >> 16)),
        stride_(Bytes(bits >> 32)),
        swizzle_(swizzle),
        wide_chunks_(wide_chunks),
        mn_major_(mn_major) {
    if ((bits >> 49 & 7) != 0)
      Fail(kUndefined, origin, "sets a base offset, which is not modelled");
  }

  static int Bytes(uint64_t field) { return static_cast<int>(field & 0x3FFF) << 4; }

  // `byte` runs along the major dimension, and `row` along the other.
  uint32_t OffsetOf(int row, int byte) const {
    const int span = swizzle_ == 0 ? kChunkBytes : swizzle_;
    const int atom_rows = wide_chunks_ ? 4 : 8;
    const bool trades_strides = mn_major_ && swizzle_ == 0;
    const int offset = row % atom_rows * span +
                       row / atom_rows * (trades_strides ? leading_ : stride_) + byte % span +
                       byte / span * (trades_strides ? stride_ : leading_);
    return Swizzled(start_ + offset, swizzle_, wide_chunks_);
  }

  int start_;
  int leading_;
  int stride_;
  int swizzle_;
  bool wide_chunks_;
  bool mn_major_;
};

}  // namespace hone::gpu_model
