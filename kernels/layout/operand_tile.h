// One stage of A or B in shared memory.
#pragma once

#include "kernels/layout/swizzle.h"
#include "support/arithmetic.h"

namespace hone::layout {

// The tile is a run of TMA boxes, each one atom wide along the contiguous dimension and as long as
// the tile along the other.
struct OperandTile {
  int extent = 0;  // Along M or N.
  int depth = 0;   // Along K.
  bool mn_major = false;
  int swizzle_bytes = 0;
  int element_bytes = 2;
  bool wide_chunks = false;  // The only way in which tcgen05 takes MN-major tf32.

  constexpr int RowBytes() const { return Max(swizzle_bytes, kChunkBytes); }
  constexpr int AtomBytes() const {
    return (wide_chunks ? kWideChunkAtomRows : kAtomRows) * RowBytes();
  }

  constexpr int BoxInner() const { return RowBytes() / element_bytes; }
  constexpr int BoxOuter() const { return mn_major ? depth : extent; }
  constexpr int BoxBytes() const { return RowBytes() * BoxOuter(); }
  constexpr int Boxes() const { return DivideUp(mn_major ? extent : depth, BoxInner()); }
  constexpr int Bytes() const { return Boxes() * BoxBytes(); }

  // One of `count` equal parts along M or N.
  constexpr OperandTile Piece(int count) const {
    return {extent / count, depth, mn_major, swizzle_bytes, element_bytes, wide_chunks};
  }

  // Of an element, before the swizzle. Descriptors take their start addresses in this form.
  constexpr int Offset(int mn, int k) const {
    const int inner = mn_major ? mn : k;
    const int outer = mn_major ? k : mn;
    return inner / BoxInner() * BoxBytes() + outer * RowBytes() +
           inner % BoxInner() * element_bytes;
  }

  // The same after the swizzle.
  constexpr unsigned Swizzled(int mn, int k) const {
    return wide_chunks ? SwizzleWideChunks(Offset(mn, k)) : Swizzle(Offset(mn, k), swizzle_bytes);
  }

  // From one Swizzled() place to another, cheaply. The move is by whole atoms across the contiguous
  // dimension, and along it shares no bit with the start.
  constexpr unsigned Moved(unsigned start, int mn, int k) const {
    const int within = (mn_major ? mn : k) % BoxInner() * element_bytes;
    return (start ^ within) + (Offset(mn, k) - within);
  }
};

// With the widest swizzle that fits. Two 4-bit values are one element.
constexpr OperandTile TileOfValues(int extent, int depth, bool mn_major, int value_bits) {
  const int element_bytes = DivideUp(value_bits, 8);
  const int inner_bytes = (mn_major ? extent : depth) * value_bits / 8;
  return {extent, depth * value_bits / 8 / element_bytes, mn_major,
          inner_bytes > kChunkBytes ? Min(inner_bytes, 128) : 0, element_bytes};
}

}  // namespace hone::layout
