// Turns quantised weights in shared memory into the registers of a 16-bit left operand.
#pragma once

#include "kernels/device/ptx/matrix.cuh"
#include "kernels/device/ptx/memory.cuh"
#include "kernels/device/ptx/pairs.cuh"
#include "kernels/device/staged_scales.cuh"
#include "kernels/layout/operand_tile.h"

namespace hone::device {

// The K of two 16-bit instructions, which is what is widened at once.
inline constexpr int kWidenedDepth = 32;

// Two weights, 16 bits apart, among other bits. They start at bit 0, or if `is_raised` at bit 4.
// Those of e4m3 are the two low bytes.
struct SpreadPair {
  U32 bits;
  bool is_raised = false;
};

// A lane's share of `depth` of K of a strip's weights, as they lie. The four lanes of a line each
// load the same runs of 16 bytes and pick their own from them, or if `interleaved` each load one
// word of each run.
template <typename Narrow, layout::OperandTile tile, bool interleaved, int depth>
class RawWeights {
 public:
  // From `first_k` + `k`, which share no bit.
  template <int stride>
  HONE_DEVICE RawWeights(SharedAddress weights, StripLines<stride> lines, int first_k, int k)
      : quarter_(lines.lane % 4) {
    constexpr layout::OperandTile kTile = tile;
    constexpr int kValues = kValuesIn<Narrow>;
    const int lane = lines.lane;
    if constexpr (interleaved && kRuns % 2 == 0) {
      // ldmatrix gives each lane just that word, for both of its lines in two runs.
      const U32 start = kTile.Swizzled(lines.first + stride * (lane % 16),
                                       first_k / kValues + lane / 16 * kRunBytes);
      HONE_UNROLL
      for (int run = 0; run < kRuns; run += 2) {
        LoadMatrices<false>(weights + kTile.Moved(start, 0, k / kValues + run * kRunBytes),
                            runs_[run][0].values[0], runs_[run][1].values[0],
                            runs_[run + 1][0].values[0], runs_[run + 1][1].values[0]);
      }
    } else {
      const U32 start = kTile.Swizzled(lines.OfLane(0), first_k / kValues);
      HONE_UNROLL
      for (int i = 0; i < 2 * kRuns; ++i) {
        const SharedAddress run =
            weights + kTile.Moved(start, 8 * stride * (i % 2), k / kValues + i / 2 * kRunBytes);
        runs_[i / 2][i % 2] = LoadShared<Words>(interleaved ? run + 4 * quarter_ : run);
      }
    }
  }

  // The lane's two of the eight values from `k`. `line` is 0 or 1. If it `may_raise` pairs, four
  // of them take one shift and not three.
  template <bool may_raise>
  HONE_DEVICE SpreadPair PairAt(int line, int k) const {
    constexpr bool kFloats = kSame<Narrow, E4M3>;
    const Words& words = runs_[k / kRunValues][line];
    const int row = k % kRunValues / 8;
    if constexpr (interleaved) {
      if constexpr (kFloats) return {PickBytes(words.values[0], 0, 0x20 + 0x11 * row)};
      if constexpr (may_raise) return {words.values[0] >> row / 2 * 8, row % 2 == 1};
      return {words.values[0] >> row * 8 / kValuesIn<Narrow>};
    } else if constexpr (kValuesIn<Narrow> == 2) {
      return {PickBytes(words.values[row], 0, 0x4440 + quarter_) * 0x1001};
    } else {
      return {PickBytes(words.values[2 * row], words.values[2 * row + 1],
                        kFloats ? 0x10 + 0x22 * quarter_ : 0x100 + 0x202 * quarter_)};
    }
  }

 private:
  using Words = Vector<U32, interleaved ? 1 : 4>;
  static constexpr int kRunBytes = layout::kInterleavedRunBytes;
  static constexpr int kRunValues = kRunBytes * kValuesIn<Narrow>;
  static constexpr int kRuns = depth / kRunValues;

  Words runs_[kRuns][2];
  U32 quarter_;
};

// Widens pairs of one line's weights, exactly. An integer becomes a float by being put in the
// fraction of a power of two, which is then subtracted together with its zero point.
//
// A raised 4-bit integer does not fit bf16's fraction, but is a subnormal number as it lies. The
// greatest factor makes that a quarter of its value, so all pairs are then widened `in_quarters`.
template <typename Narrow, typename Wide, bool has_zeros, bool in_quarters = false>
class PairWidener {
 public:
  PairWidener() = default;
  HONE_DEVICE explicit PairWidener(int zero) {
    if constexpr (kSame<Narrow, I8>) {
      const auto less = static_cast<float>((kBF16 ? 0 : 1152) + zero);
      addend_ = NarrowPair<Wide>(-less, -less);
    } else {
      addend_ += 0x10001U * zero;  // The anchor's last place is worth one step of a code.
      raised_addend_ = Plus(addend_, kBF16 ? 0x42004200 : 0x63806380);  // 32 and 960.
    }
  }

  HONE_DEVICE U32 operator()(SpreadPair pair) const {
    const U32 spread = pair.bits;
    if constexpr (kSame<Narrow, E4M3>) {
      const U32 halves = WidenE4M3Pair(spread);
      const auto half = [halves](int shift) {
        return Widen(F16{static_cast<U16>(halves >> shift)});
      };
      return kBF16 ? NarrowPair<Wide>(half(0), half(16)) : halves;
    } else if constexpr (kSame<Narrow, E2M1>) {
      // One copy of the code has its sign in place, and one the rest astride the point. That is
      // worth 2^-126 or 2^-14 as much.
      const int place = pair.is_raised ? 4 : 0;
      const U32 copies = (spread & 0x000f000f << place) * ((kBF16 ? 0x1040 : 0x1000) >> place);
      const U32 small =
          kBF16 ? copies & 0x81c081c0 : (copies & 0x80008000) | (copies >> 3 & 0x0e000e00);
      return MultiplyPairs<Wide>(small, kBF16 ? 0x7e807e80 : 0x74007400);
    } else if constexpr (kValuesIn<Narrow> == 2) {
      constexpr U32 kSigns = kSame<Narrow, U4> ? 0 : 0x00080008;
      if (!pair.is_raised)
        return Plus(MaskAndFlip(spread, 0x000f000f, (kAnchors & ~0x00080008U) | kSigns), addend_);
      const U32 codes = MaskAndFlip(spread, 0x00f000f0, (kBF16 ? 0 : 0x54005400) | kSigns << 4);
      return MultiplyAddPairs<Wide>(codes, kBF16 ? 0x7f007f00 : 0x3c003c00, raised_addend_);
    } else if constexpr (!kBF16) {
      return Plus(MaskAndFlip(spread, 0x00ff00ff, kAnchors), addend_);
    } else {
      // bf16 has no room for eight bits: 128 plus the low seven, less 128 or, with the sign, 256.
      const U32 value = Plus(MaskAndFlip(spread, 0x007f007f, 0x43004300),
                             MaskAndFlip(spread, 0x00800080, 0xc300c300));
      return has_zeros ? Plus(value, addend_) : value;
    }
  }

 private:
  static constexpr bool kBF16 = kSame<Wide, BF16>;
  // What a weight of 0 becomes.
  static constexpr U32 kAnchors = 0x10001U * (kValuesIn<Narrow> == 1 ? (kBF16 ? 0 : 0x6480)
                                              : in_quarters          ? 0x4208
                                                                     : (kBF16 ? 0x4308 : 0x6408));

  HONE_DEVICE static U32 Plus(U32 a, U32 b) {
    return MultiplyAddPairs<Wide>(a, kBF16 ? 0x3f803f80 : 0x3c003c00, b);
  }

  U32 addend_ = kAnchors | 0x80008000U;
  U32 raised_addend_ = kBF16 ? 0xc000c000 : 0xd480d480;  // -2 and -72.
};

// Whether a StripWidener that may do so gives a quarter of each weight.
template <typename Narrow, typename Wide, bool interleaved>
inline constexpr bool kWidensInQuarters =
    interleaved && kValuesIn<Narrow> == 2 && !kSame<Narrow, E2M1> && kSame<Wide, BF16>;

// The operands of two instructions, from `k` of the raw weights. `widen(line, step, pair)` gives
// a pair of one of the lane's two lines, for one of the two instructions.
template <bool may_raise = false, typename Raw, typename WidenPair>
HONE_DEVICE void WidenOperands(const Raw& raw, int k, U32 (&left)[2][4], WidenPair widen) {
  HONE_UNROLL
  for (int i = 0; i < 8; ++i) {
    const int line = i % 2;
    left[i / 4][i % 4] = widen(line, i / 4, raw.template PairAt<may_raise>(line, k + i / 2 * 8));
  }
}

// Widens `depth` of K of a strip by the zero points that its stage has, and perhaps its scales. It
// loads all that it needs at once, since shared memory is slow to answer beside the tensor cores.
template <typename Narrow, typename Wide, layout::OperandTile tile, layout::ScaleStage stage,
          bool interleaved, int depth, bool in_quarters = false>
class StripWidener {
 public:
  // From `first_k` + `k`, which share no bit, and are multiples of `depth`.
  template <int stride>
  HONE_DEVICE StripWidener(SharedAddress weights, SharedAddress scales, StripLines<stride> lines,
                           int first_k, int k)
      : raw_(weights, lines, first_k, k) {
    constexpr int kZeroOffset = stage.ZeroOffset();
    HONE_UNROLL
    for (int i = 0; i < 2 * kBlocks; ++i) {
      const U32 line = lines.OfLane(i % 2);
      const int block_k = first_k + k + i / 2 * kBlockDepth;
      if constexpr (kHasZeros) {
        const auto zero = LoadStaged<stage.zero>(scales + kZeroOffset, line, block_k);
        wideners_[i / 2][i % 2] = Widener(NumberOfLine(zero, line));
      }
      if constexpr (stage.scales_weights)
        scales_[i / 2][i % 2] = Twice(LoadStaged<stage.left>(scales, line, block_k));
    }
  }

  // The operands of two instructions. `k` counts from the first, in steps of kWidenedDepth.
  HONE_DEVICE void Get(int k, U32 (&left)[2][4]) const {
    WidenOperands<kRaises>(raw_, k, left, [&](int line, int step, SpreadPair spread) {
      const int block = (k + step * kWidenedDepth / 2) / kBlockDepth;
      const U32 pair = wideners_[block][line](spread);
      return stage.scales_weights ? MultiplyPairs<Wide>(pair, scales_[block][line]) : pair;
    });
  }

 private:
  static constexpr bool kHasZeros = stage.zero.grid.Exists();
  static constexpr bool kRaises =
      kValuesIn<Narrow> == 2 && in_quarters == kWidensInQuarters<Narrow, Wide, interleaved>;
  using Widener = PairWidener<Narrow, Wide, kHasZeros, in_quarters>;
  // The K that shares a scale and a zero point.
  static constexpr int kBlockDepth =
      stage.left.grid.Exists() ? Min(stage.left.RowDepth(), depth) : depth;
  static constexpr int kBlocks = depth / kBlockDepth;

  // A scale as a pair. The least e8m0 becomes zero, and its NaN infinity.
  template <typename Scale>
  HONE_DEVICE static U32 Twice(Scale scale) {
    if constexpr (kSame<Scale, E4M3>) {
      return PairWidener<E4M3, Wide, false>()({scale.bits * 0x101U});
    } else {
      return scale.bits * (kSame<Scale, E8M0> ? 0x00800080U : 0x10001U);
    }
  }

  RawWeights<Narrow, tile, interleaved, depth> raw_;
  Widener wideners_[kBlocks][2];
  U32 scales_[kBlocks][2] = {};
};

}  // namespace hone::device
