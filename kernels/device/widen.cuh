// Turns quantised weights in shared memory into the registers of a 16-bit left operand, exactly.
#pragma once

#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/ptx/pairs.cuh"
#include "kernels/layout/operand_tile.h"

namespace hone::device {

// For a strip of 16 lines. The four lanes of a line each load the same 16 bytes and pick their own
// from them, or if `interleaved` each load one word. An integer becomes a float by being put in the
// fraction of a power of two, which is then subtracted.
template <typename Narrow, typename Wide, layout::OperandTile tile, bool has_zeros,
          bool interleaved>
class Widener {
 public:
  // `first_k` shares no bit with the `k` of any load. `zero_of(i)` gives the zero point of the
  // lane's line, or for 1 of the eighth after it.
  template <typename ZeroOf>
  HONE_DEVICE Widener(SharedAddress weights, int first_line, int first_k, int lane, ZeroOf zero_of)
      : weights_(weights),
        line_(Tile().Swizzled(first_line + lane / 4, first_k / kValuesIn<Narrow>)),
        quarter_(lane % 4) {
    HONE_UNROLL
    for (int i = 0; i < 2; ++i) {
      if constexpr (has_zeros) {
        const float less = static_cast<float>(kAnchor) + zero_of(i);
        addends_[i] = NarrowPair<Wide>(-less, -less);
      } else {
        addends_[i] = kNoZeroAddend;
      }
    }
  }

  // The operands of two instructions, from `k`, a multiple of 32.
  HONE_DEVICE void Load(int k, U32 (&left)[2][4]) const {
    HONE_UNROLL
    for (int i = 0; i < 2; ++i) {
      HONE_UNROLL
      for (int step = 0; step < 2; ++step) {
        const int byte = kSame<Narrow, S4> ? k / 2 : k + 16 * step;
        const SharedAddress run = weights_ + Tile().Moved(line_, 8 * i, byte);
        const auto words = LoadShared<Words>(interleaved ? run + 4 * quarter_ : run);
        HONE_UNROLL
        for (int half = 0; half < 2; ++half) {
          left[step][2 * half + i] =
              Widened(PairOf(words, kSame<Narrow, S4> ? 2 * step + half : half), addends_[i]);
        }
      }
    }
  }

 private:
  using Words = Vector<U32, interleaved ? 1 : 4>;
  static constexpr bool kBF16 = kSame<Wide, BF16>;
  // bf16 has no room for eight bits, so an s8 goes in two parts and needs no anchor of its own.
  static constexpr int kAnchor = kSame<Narrow, S4> ? (kBF16 ? 136 : 1032) : (kBF16 ? 0 : 1152);
  static constexpr U32 kAnchorBits =
      0x10001U * (kSame<Narrow, S4> ? (kBF16 ? 0x4308 : 0x6408) : (kBF16 ? 0 : 0x6480));
  static constexpr U32 kNoZeroAddend = kAnchorBits | 0x80008000U;
  static constexpr U32 kOnes = kBF16 ? 0x3f803f80 : 0x3c003c00;

  HONE_DEVICE static constexpr layout::OperandTile Tile() { return tile; }

  // The lane's two of the run's `row`th eight values, at bits 0 and 16, or for e4m3 at 0 and 8.
  HONE_DEVICE U32 PairOf(const Words& words, int row) const {
    constexpr bool kFloats = kSame<Narrow, E4M3>;
    if constexpr (interleaved) {
      if constexpr (kFloats) return PickBytes(words.values[0], 0, 0x20 + 0x11 * row);
      return words.values[0] >> row * 8 / kValuesIn<Narrow>;
    } else if constexpr (kSame<Narrow, S4>) {
      return PickBytes(words.values[row], 0, 0x4440 + quarter_) * 0x1001;
    } else {
      return PickBytes(words.values[2 * row], words.values[2 * row + 1],
                       kFloats ? 0x10 + 0x22 * quarter_ : 0x100 + 0x202 * quarter_);
    }
  }

  HONE_DEVICE static U32 Widened(U32 spread, U32 addend) {
    if constexpr (kSame<Narrow, E4M3>) {
      const U32 halves = WidenE4M3Pair(spread);
      const auto half = [halves](int shift) {
        return Widen(F16{static_cast<U16>(halves >> shift)});
      };
      return kBF16 ? NarrowPair<Wide>(half(0), half(16)) : halves;
    }
    if constexpr (kSame<Narrow, S4>)
      return MultiplyAddPairs<Wide>(MaskAndFlip(spread, 0x000f000f, kAnchorBits), kOnes, addend);
    if constexpr (!kBF16)
      return MultiplyAddPairs<Wide>(MaskAndFlip(spread, 0x00ff00ff, kAnchorBits), kOnes, addend);
    // 128 plus the low seven bits, less 128 or, with the sign bit, 256.
    const U32 value = MultiplyAddPairs<Wide>(MaskAndFlip(spread, 0x007f007f, 0x43004300), kOnes,
                                             MaskAndFlip(spread, 0x00800080, 0xc300c300));
    if constexpr (has_zeros) return MultiplyAddPairs<Wide>(value, kOnes, addend);
    return value;
  }

  SharedAddress weights_;
  U32 line_;
  U32 quarter_;
  U32 addends_[2];
};

}  // namespace hone::device
