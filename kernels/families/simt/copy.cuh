// Brings an operand's tiles from global to shared memory, by way of registers.
#pragma once

#include "kernels/device/element.cuh"
#include "kernels/device/ptx/memory.cuh"
#include "kernels/families/simt/layout.cuh"

namespace hone::device {

// `count` elements, as one load brings them.
template <typename Element, int count, bool in_pairs = sizeof(Element) == 2 && (count > 1)>
struct Copy {
  Vector<Element, count> elements;

  HONE_DEVICE Element Get(int i) const { return elements.values[i]; }
  HONE_DEVICE void Set(int i, Element value) { elements.values[i] = value; }
};

// 16-bit elements stay in pairs until they are needed: splitting them would wait for the load.
template <typename Element, int count>
struct Copy<Element, count, true> {
  Vector<U32, count / 2> pairs;

  HONE_DEVICE Element Get(int i) const {
    return {static_cast<U16>(pairs.values[i / 2] >> i % 2 * 16)};
  }
  // The element must be zero before.
  HONE_DEVICE void Set(int i, Element value) {
    pairs.values[i / 2] |= U32{value.bits} << i % 2 * 16;
  }
};

// One thread's share of the copying. Whatever lies outside the operand is never read, and arrives
// as zeros.
template <typename Element, typename Sum, simt::OperandLayout layout, int threads>
class TileCopier {
 public:
  HONE_DEVICE TileCopier(const GlobalTensor<const Element>& tensor, int batch, int first_line,
                         int lines)
      : leading_(tensor.leading), lines_left_(lines - first_line) {
    const simt::Place mine = PlaceOf(0);
    next_ =
        tensor.data + batch * tensor.batch_stride + Distance(I64{first_line} + mine.line, mine.k);
  }

  // Starts to load the next tile, which has `k_left` of K from its start on.
  HONE_DEVICE void Load(int k_left) {
    if (lines_left_ >= layout.lines && k_left >= layout.depth) {
      HONE_UNROLL
      for (int round = 0; round < kRounds; ++round) {
        if (TakesPart()) copies_[round] = LoadWhole(AddressOf(round));
      }
    } else {
      HONE_UNROLL
      for (int round = 0; round < kRounds; ++round) {
        if (TakesPart()) copies_[round] = LoadAtEdge(round, k_left);
      }
    }
    next_ += Distance(0, layout.depth);
  }

  HONE_DEVICE void Store(SharedAddress tile) const {
    if (!TakesPart()) return;
    HONE_UNROLL
    for (int round = 0; round < kRounds; ++round) {
      HONE_UNROLL
      for (int first = 0; first < kCount; first += kStoreCount) {
        Vector<Sum, kStoreCount> wide;
        HONE_UNROLL
        for (int i = 0; i < kStoreCount; ++i) wide.values[i] = Widen(copies_[round].Get(first + i));
        simt::Place place = PlaceOf(round);
        (layout.k_contiguous ? place.k : place.line) += first;
        StoreShared(tile + Layout().Offset(place), wide);
      }
    }
  }

 private:
  static constexpr int kCount = layout.copy_elements;
  static constexpr int kStoreCount = layout.StoreElements();
  static constexpr int kCopies = layout.Copies();
  static constexpr int kRounds = DivideUp(kCopies, threads);
  using Loaded = Copy<Element, kCount>;

  HONE_DEVICE static constexpr simt::OperandLayout Layout() { return layout; }
  HONE_DEVICE static bool TakesPart() { return kCopies >= threads || ThreadIndex() < kCopies; }

  // The thread and the round fill different bits of a copy's number, so their places add up.
  HONE_DEVICE static simt::Place PlaceOf(int round) {
    const simt::Place mine = Layout().CopyAt(static_cast<U32>(ThreadIndex()) % threads);
    const simt::Place step = Layout().CopyAt(round * threads);
    return {mine.line + step.line, mine.k + step.k};
  }

  HONE_DEVICE I64 Distance(I64 line, I64 k) const {
    return layout.k_contiguous ? line * leading_ + k : k * leading_ + line;
  }

  HONE_DEVICE const Element* AddressOf(int round) const {
    const simt::Place step = Layout().CopyAt(round * threads);
    return next_ + Distance(step.line, step.k);
  }

  HONE_DEVICE static Loaded LoadWhole(const Element* from) {
    return LoadGlobal(reinterpret_cast<const Loaded*>(from));
  }

  HONE_DEVICE Loaded LoadAtEdge(int round, int k_left) const {
    const simt::Place place = PlaceOf(round);
    const int lines = lines_left_ - place.line;
    const int depth = k_left - place.k;
    Loaded copy{};
    if (lines <= 0 || depth <= 0) return copy;
    const int inside = layout.k_contiguous ? depth : lines;
    if (inside >= kCount) return LoadWhole(AddressOf(round));
    HONE_UNROLL
    for (int i = 0; i < kCount - 1; ++i) {
      if (i < inside) copy.Set(i, LoadGlobal(AddressOf(round) + i));
    }
    return copy;
  }

  const Element* next_;
  I64 leading_;
  int lines_left_;
  Loaded copies_[kRounds];
};

}  // namespace hone::device
