// Copies operands, widened to the sum's type, into the order in which the inner loop reads them.
// Lines past an operand's edge become zeros.
#pragma once

#include "kernels/families/cpu/layout.cuh"
#include "kernels/families/cpu/vectors.cuh"

namespace hone::cpu {

// Some lines of an operand, from one k on.
template <typename Element, bool k_contiguous>
struct Lines {
  const Element* first;
  I64 leading;
  int count;

  HONE_INLINE const Element* At(I64 line, I64 k) const {
    return first + (k_contiguous ? line * leading + k : k * leading + line);
  }
  HONE_INLINE Lines From(int line, int k, int most) const {
    return {At(line, k), leading, Min(count - line, most)};
  }
};

// Into panels of `width` lines, with the lines of one k side by side.
template <int lanes, int width, typename Element, typename Sum>
void PackPanels(const Lines<Element, false>& lines, int depth, Sum* panels) {
  for (int k = 0; k < depth; ++k) {
    for (int panel = 0; panel < lines.count; panel += width) {
      HONE_UNROLL_FULLY
      for (int line = 0; line < width; line += lanes) {
        Convert<lanes>::Store(
            panels + panel * depth + k * width + line,
            LoadUpTo<lanes>(lines.At(panel + line, k), lines.count - panel - line));
      }
    }
  }
}

template <int lanes, int width, typename Element, typename Sum>
void PackPanels(const Lines<Element, true>& lines, int depth, Sum* panels) {
  for (int line = 0; line < RoundUp(lines.count, width); line += lanes) {
    Sum* const to = panels + line / width * width * depth + line % width;
    int k = 0;
    for (; line + lanes <= lines.count && k + lanes <= depth; k += lanes) {
      Lanes<Sum, lanes> square[lanes];
      HONE_UNROLL_FULLY
      for (int i = 0; i < lanes; ++i) square[i] = Convert<lanes>::Load(lines.At(line + i, k));
      Transpose(square);
      HONE_UNROLL_FULLY
      for (int i = 0; i < lanes; ++i) Convert<lanes>::Store(to + (k + i) * width, square[i]);
    }
    for (; k < depth; ++k) {
      Element column[lanes] = {};
      for (int i = 0; i < Min(lanes, lines.count - line); ++i) column[i] = *lines.At(line + i, k);
      Convert<lanes>::Store(to + k * width, LoadUpTo<lanes>(column, lanes));
    }
  }
}

// The outer operand's elements are broadcast one by one, so either order serves, and it keeps the
// one that it has.
template <int lanes, int height, bool k_contiguous>
struct Strip {
  static constexpr int kLineStride = k_contiguous ? kLinePitch : 1;
  static constexpr int kKStride = k_contiguous ? 1 : RoundUp(height, lanes);
};

template <int lanes, int height, typename Element, bool k_contiguous, typename Sum>
void PackStrip(const Lines<Element, k_contiguous>& lines, int depth, Sum* strip) {
  if constexpr (k_contiguous) {
    for (int line = 0; line < height; ++line) {
      const int inside = line < lines.count ? depth : 0;
      for (int k = 0; k < depth; k += lanes) {
        Convert<lanes>::Store(strip + line * kLinePitch + k,
                              LoadUpTo<lanes>(lines.At(line, k), inside - k));
      }
    }
  } else {
    PackPanels<lanes, Strip<lanes, height, false>::kKStride>(lines, depth, strip);
  }
}

}  // namespace hone::cpu
