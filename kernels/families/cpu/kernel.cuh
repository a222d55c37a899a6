// GEMM on a CPU. A block takes one tile of D. For each step of K it packs the inner operand, which
// then stays in the L2, and passes strips of the outer one over it from the L1. Every sum runs
// through K in order, so its bits depend on no knob.
#pragma once

#include "kernels/families/cpu/epilogue_pass.cuh"
#include "kernels/families/cpu/pack.cuh"

namespace hone::cpu {

// `Spec` has the types Element, Epilogue and Output, and the constants kLanes, kHeight (outer
// lines) and kVectors of the register tile, kOuterKContiguous, kInnerKContiguous, kSwapped and
// kParts. With no parts, the sums are stored as D. Else that many tiles of them go through the
// epilogue.
template <typename Spec>
class Kernel {
 public:
  using Element = typename Spec::Element;
  using E = typename Spec::Epilogue;
  using Sum = typename E::Real;
  using Output = typename Spec::Output;

  struct Params {
    device::GlobalTensor<const Element> outer;
    device::GlobalTensor<const Element> inner;
    device::EpilogueParams<E> epilogue;
    int k;
    BlockSizes block;
  };

  static void Run(const Params& params, I64 block, Sum* memory) {
    const BlockSizes sizes = params.block;
    const int rows = params.epilogue.rows;
    const int columns = params.epilogue.columns;
    const I64 outer_tiles = DivideUp(I64{rows}, sizes.outer_lines);
    const I64 tiles = outer_tiles * DivideUp(I64{columns}, sizes.inner_lines);
    const auto batch = static_cast<int>(block / tiles);
    const auto tile_row = static_cast<int>(block % outer_tiles);
    const auto tile_column = static_cast<int>(block % tiles / outer_tiles);
    const int row = tile_row * sizes.outer_lines;
    const int column = tile_column * sizes.inner_lines;
    if constexpr (kParts == 0) {
      const device::Tensors<E, Spec::kSwapped> tensors = {params.epilogue, batch};
      SumOverK(params, batch, row, column, memory, tensors.template At<E::kOutputs[0]>(row, column),
               params.epilogue.tensors[0].leading);
    } else {
      Sum* const sums = memory + sizes.End(kHeight, 0);
      for (int part = 0; part < kParts; ++part) {
        const int first = E::kPairing == epilogue::Pairing::kHalves
                              ? column + part * columns
                              : kParts * column + part * sizes.inner_lines;
        SumOverK(params, batch, row, first, memory, sums + part * sizes.inner_lines,
                 kParts * sizes.inner_lines);
      }
      EpiloguePass<E, Spec::kSwapped>(
          params.epilogue, batch,
          {tile_row, tile_column, row, column, Min(rows - row, sizes.outer_lines),
           Min(columns - column, sizes.inner_lines), sums, sizes.inner_lines})
          .Run(block % tiles);
    }
  }

 private:
  static constexpr int kParts = Spec::kParts;
  static constexpr int kLanes = Spec::kLanes;
  static constexpr int kHeight = Spec::kHeight;
  static constexpr int kVectors = Spec::kVectors;
  static constexpr int kWidth = kVectors * kLanes;
  static constexpr int kSumsInCacheLine = kCacheLineBytes / sizeof(Sum);
  // How far the inner loop looks ahead in a panel: enough to hide the L2's latency.
  static constexpr int kPrefetchSums = 8 * kSumsInCacheLine;

  using Vector = Lanes<Sum, kLanes>;
  using OuterLines = Lines<Element, Spec::kOuterKContiguous>;
  using InnerLines = Lines<Element, Spec::kInnerKContiguous>;
  using OuterStrip = Strip<kLanes, kHeight, Spec::kOuterKContiguous>;
  using Sums = Vector[kHeight][kVectors];

  struct Step {
    int depth;
    bool is_first;
    bool is_last;
    I64 d_leading;
  };

  static void SumOverK(const Params& params, int batch, int row, int column, Sum* memory, Output* d,
                       I64 d_leading) {
    const BlockSizes sizes = params.block;
    const OuterLines outer = {params.outer.data + batch * params.outer.batch_stride,
                              params.outer.leading, params.epilogue.rows};
    const InnerLines inner = {params.inner.data + batch * params.inner.batch_stride,
                              params.inner.leading, Max(kParts, 1) * params.epilogue.columns};
    int k = 0;
    do {  // Also for K = 0, which stores zeros.
      const int depth = Min(sizes.depth, params.k - k);
      Multiply({depth, k == 0, depth == params.k - k, d_leading},
               outer.From(row, k, sizes.outer_lines), inner.From(column, k, sizes.inner_lines),
               sizes, memory, d);
      k += depth;
    } while (k < params.k);
  }

  static void Multiply(const Step& step, const OuterLines& outer, const InnerLines& inner,
                       const BlockSizes& sizes, Sum* memory, Output* d) {
    Sum* const strip = memory + sizes.OuterOffset();
    Sums* sums = reinterpret_cast<Sums*>(memory + sizes.SumsOffset(kHeight));
    PackPanels<kLanes, kWidth>(inner, step.depth, memory);
    for (int row = 0; row < outer.count; row += kHeight) {
      OuterStrip::Pack(outer.From(row, 0, kHeight), step.depth, strip);
      for (int column = 0; column < inner.count; column += kWidth) {
        PrefetchStrip(outer, row + kHeight, column / kWidth, step.depth);
        MultiplyInRegisters(step, strip, memory + column * step.depth, *sums);
        if (step.is_last) {
          Store(*sums, Min(kHeight, outer.count - row), inner.count - column,
                d + row * step.d_leading + column, step.d_leading);
        }
        // With one step, all register tiles pass through the same few cache lines.
        if (!step.is_first || !step.is_last) ++sums;
      }
    }
  }

  // One cache line of each of its lines, so that the loads spread over a strip's register tiles.
  HONE_INLINE static void PrefetchStrip(const OuterLines& outer, int row, int turn, int depth) {
    const int k = turn * static_cast<int>(kCacheLineBytes / sizeof(Element));
    if (!Spec::kOuterKContiguous || k >= depth) return;
    for (int line = row; line < Min(row + kHeight, outer.count); ++line) {
      __builtin_prefetch(outer.At(line, k), 0, 2);
    }
  }

  __attribute__((noinline)) static void MultiplyInRegisters(const Step& step, const Sum* strip,
                                                            const Sum* panel, Sums& kept) {
    Sums sums;
    ForEachVector([&](int i, int j) { sums[i][j] = step.is_first ? Vector{} : kept[i][j]; });
    ForEachVector([&](int i, int j) { __builtin_prefetch(&(&kept + 1)[0][i][j], 1, 2); });
    _Pragma("GCC unroll 2") for (int k = step.depth; k > 0; --k) {
      Vector inner[kVectors];
      HONE_UNROLL_FULLY
      for (int j = 0; j < kVectors; ++j) {
        if (j * kLanes % kSumsInCacheLine == 0)
          __builtin_prefetch(panel + kPrefetchSums + j * kLanes);
        inner[j] = LoadBits<Vector>(panel + j * kLanes);
      }
      ForEachVector(
          [&](int i, int j) { sums[i][j] += strip[i * OuterStrip::kLineStride] * inner[j]; });
      strip += OuterStrip::kKStride;
      panel += kWidth;
    }
    ForEachVector([&](int i, int j) { kept[i][j] = sums[i][j]; });
  }

  HONE_INLINE static void Store(const Sums& sums, int rows, int columns, Output* to, I64 leading) {
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < kVectors; ++j) {
        StoreUpTo<kLanes>(to + i * leading + j * kLanes, sums[i][j], columns - j * kLanes);
      }
    }
  }

  template <typename Visit>
  HONE_INLINE static void ForEachVector(Visit visit) {
    HONE_UNROLL_FULLY
    for (int i = 0; i < kHeight; ++i) {
      HONE_UNROLL_FULLY
      for (int j = 0; j < kVectors; ++j) visit(i, j);
    }
  }
};

}  // namespace hone::cpu
