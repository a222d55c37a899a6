// Which thread copies and sums what, and where it lies in shared memory. The rules, `explain` and
// the kernel all use these functions. Every size is a power of two.
#pragma once

#include "kernels/layout/pass_tile.h"
#include "support/arithmetic.h"

namespace hone::simt {

inline constexpr int kWarpThreads = 32;
// The widest load or store.
inline constexpr int kVectorBytes = 16;
// One pass through the 32 banks of shared memory.
inline constexpr int kBankRowBytes = 128;

// A place in an operand's tile. A line is a row of A or a column of B.
struct Place {
  int line;
  int k;
};

// A or B. Shared memory holds its tile widened to the sum's type, with the lines of one k side by
// side, so that the inner loop is only vector loads and FMAs.
struct OperandLayout {
  int lines;
  int depth;
  int thread_lines;
  bool k_contiguous;  // In global memory.
  int copy_elements;
  int sum_bytes;

  constexpr int Copies() const { return lines * depth / copy_elements; }

  // The neighbouring lanes that copy from one K-contiguous line.
  constexpr int LanesAlongK() const {
    return Min(depth / copy_elements, kBankRowBytes / kVectorBytes);
  }

  // The first element of a copy. Consecutive lanes take consecutive copies.
  constexpr Place CopyAt(unsigned copy) const {
    if (!k_contiguous) {
      const unsigned first = copy * copy_elements;
      return {static_cast<int>(first % lines), static_cast<int>(first / lines)};
    }
    const unsigned lanes = LanesAlongK();
    const unsigned along_k = copy % lanes + copy / (lanes * lines) * lanes;
    return {static_cast<int>(copy / lanes % lines), static_cast<int>(along_k * copy_elements)};
  }

  // The elements of a copy that one instruction stores to shared memory.
  constexpr int StoreElements() const {
    return k_contiguous ? 1 : Min(copy_elements, kVectorBytes / sum_bytes);
  }

  // Whether a widened copy takes two stores.
  constexpr bool IsSwizzled() const { return !k_contiguous && StoreElements() < copy_elements; }

  constexpr int PitchBytes() const {
    return k_contiguous ? RoundUp(lines * sum_bytes, kBankRowBytes) : lines * sum_bytes;
  }

  // Lanes along K store the same line at different k. This shift gives each of them its own banks.
  constexpr int SkewBytes() const {
    return k_contiguous ? kBankRowBytes / LanesAlongK() % kBankRowBytes : 0;
  }

  constexpr unsigned Offset(Place place) const {
    const unsigned k = place.k;
    const unsigned start = k * PitchBytes() + k / copy_elements * SkewBytes();
    const unsigned within = place.line * sum_bytes;
    if (!IsSwizzled()) return start + within;
    // Each store then writes every other vector, so odd bank rows exchange their pairs of vectors.
    return start + (within ^ Exchange(within) ^ Exchange(start));
  }

  // From the address of one place to that of another, by a `step` that shares no bit with it. Most
  // of that is a constant in the instruction.
  constexpr unsigned Moved(unsigned address, Place step) const {
    const unsigned flipped = IsSwizzled() ? Offset(step) & kVectorBytes : 0;
    return (address ^ flipped) + (Offset(step) - flipped);
  }

  constexpr int Bytes() const {
    return RoundUp(depth * PitchBytes() + depth / copy_elements * SkewBytes(), kBankRowBytes);
  }

  // The threads that split the lines among them.
  constexpr int Threads() const { return lines / thread_lines; }

  // A thread's lines come in runs of one vector, with the other threads' runs in between.
  constexpr int RunLines() const { return Min(thread_lines, kVectorBytes / sum_bytes); }
  constexpr int LineOf(int thread, int index) const {
    return (index / RunLines() * Threads() + thread) * RunLines() + index % RunLines();
  }

  static constexpr unsigned Exchange(unsigned offset) {
    return offset / kBankRowBytes % 2 * kVectorBytes;
  }
};

// `inner` is the operand whose lines follow each other in D: B if D is row-major, else A. It is
// also B if the epilogue takes columns in pairs or blocks.
struct BlockLayout {
  OperandLayout outer;
  OperandLayout inner;
  int shared_parts = 0;  // Tiles of sums in shared memory, for an epilogue: two with a pairing.
  int real_bytes = 4;    // Of one of those.

  constexpr int Threads() const { return outer.Threads() * inner.Threads(); }

  // A warp is 4 by 8 threads where it can be. The squarer it is, the less it reads.
  constexpr int InnerLanes() const {
    return Max(Min(inner.Threads(), 8), kWarpThreads / outer.Threads());
  }
  constexpr int OuterThread(unsigned thread) const {
    return static_cast<int>(thread / InnerLanes() % outer.Threads());
  }
  constexpr int InnerThread(unsigned thread) const {
    const unsigned lanes = InnerLanes();
    return static_cast<int>(thread % lanes + thread / (lanes * outer.Threads()) * lanes);
  }

  constexpr int StageBytes() const { return outer.Bytes() + inner.Bytes(); }
  constexpr layout::PassTile Pass(bool swapped) const {
    return {outer.lines, inner.lines, Max(inner.lines / kWarpThreads, 1), Threads(), swapped};
  }
  constexpr int EpilogueBytes() const {
    const int sums = shared_parts * outer.lines * inner.lines + Pass(false).SpareSums();
    return shared_parts == 0 ? 0 : sums * real_bytes;
  }
  constexpr int SharedBytes() const { return 2 * StageBytes() + EpilogueBytes(); }
};

}  // namespace hone::simt
