// GEMM on a CPU. A block takes one tile of D. For each step of K it packs the inner operand, which
// then stays in the L2, and passes strips of the outer one over it from the L1. Every sum runs
// through K in order, so its bits depend on no knob.
#pragma once

#include "kernels/families/cpu/decoded_lines.cuh"
#include "kernels/families/cpu/epilogue_pass.cuh"
#include "kernels/families/cpu/finish.cuh"
#include "kernels/families/cpu/moe_steps.cuh"
#include "kernels/families/cpu/pack.cuh"
#include "kernels/families/cpu/quantise_rows.cuh"

// Defines the entry point `name`, which runs one block with memory of its own.
#define HONE_KERNEL(name, Kernel)                                                \
  extern "C" void name(const Kernel::Params* params, long block, void* memory) { \
    Kernel::Run(*params, block, memory);                                         \
  }

namespace hone::cpu {

// `Spec` has the types A, B, Sum, Epilogue and Output, and the constants kGrids, kGathers,
// kInterleaved, kLanes, kHeight (outer lines) and kVectors of the register tile, kOuterKContiguous,
// kInnerKContiguous, kSwapped, kPartsOfB and kParts. With no parts, the sums are stored as D. Else
// that many tiles of them go through the epilogue.
template <typename Spec>
class Kernel {
 public:
  using E = typename Spec::Epilogue;
  static constexpr bool kIntegers = device::kSame<typename Spec::Sum, int>;
  using Sum = device::Either<kIntegers, U32, typename Spec::Sum>;  // Which wraps, as on a GPU.
  using Output = device::Either<kIntegers, U32, typename Spec::Output>;
  template <bool of_a>
  using Element = device::Either<of_a, typename Spec::A, typename Spec::B>;

  struct PartOfB {
    device::GlobalTensor<const Element<false>> tensor;
    int first;  // Its first column in the whole of B.
    int columns;
  };

  struct Params {
    device::GlobalTensor<const Element<true>> a;
    PartOfB b[Spec::kPartsOfB];
    device::ScaleTensors scales;
    device::EpilogueParams<E> epilogue;
    int k;
    BlockSizes block;
    int outer_tiles;
  };

  static void Run(const Params& params, I64 block, void* own_memory) {
    Sum* const memory = static_cast<Sum*>(own_memory);
    const BlockSizes sizes = params.block;
    const int columns = params.epilogue.columns;
    const I64 outer_tiles = params.outer_tiles;
    const I64 tiles = outer_tiles * DivideUp(I64{columns}, sizes.inner_lines);
    const device::RowTile rows =
        RowTileOf(params.epilogue, static_cast<int>(block / tiles),
                  static_cast<int>(block % outer_tiles), sizes.outer_lines);
    if (rows.IsEmpty()) return;
    const auto tile_column = static_cast<int>(block % tiles / outer_tiles);

    const int column = tile_column * sizes.inner_lines;
    if constexpr (kParts == 0) {
      const device::Tensors<E, Spec::kSwapped> tensors = {params.epilogue, rows.batch};
      SumOverK(params, rows, column, memory,
               tensors.template At<E::kOutputs[0]>(rows.first, column),
               params.epilogue.tensors[0].leading);
    } else {
      Sum* const sums = memory + sizes.End(kHeight, 0);
      for (int part = 0; part < kParts; ++part) {
        const int first = E::kPairing == epilogue::Pairing::kHalves
                              ? column + part * columns
                              : kParts * column + part * sizes.inner_lines;
        SumOverK(params, rows, first, memory, sums + part * sizes.inner_lines,
                 kParts * sizes.inner_lines);
      }
      EpiloguePass<E, Spec::kSwapped, typename Spec::Sum>(
          params.epilogue, rows.batch,
          {rows.slot, tile_column, rows.first, column,
           Min(rows.end - rows.first, sizes.outer_lines), Min(columns - column, sizes.inner_lines),
           reinterpret_cast<const typename Spec::Sum*>(sums), sizes.inner_lines})
          .Run(rows.slot * (tiles / outer_tiles) + tile_column);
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
  template <bool of_a>
  static constexpr bool kDecodes =
      sizeof(Element<of_a>) == 1 || device::kSame<Element<of_a>, device::TF32> ||
      (of_a && Spec::kGathers);
  template <bool of_a, bool k_contiguous>
  using LinesOf =
      device::Either<kDecodes<of_a>,
                     DecodedLines<Element<of_a>, k_contiguous,
                                  device::Dequantiser<Spec::kGrids, Spec::kInterleaved, of_a>>,
                     Lines<Element<of_a>, k_contiguous>>;
  using OuterLines = LinesOf<!Spec::kSwapped, Spec::kOuterKContiguous>;
  using InnerLines = LinesOf<Spec::kSwapped, Spec::kInnerKContiguous>;
  using LinesOfA = device::Either<Spec::kSwapped, InnerLines, OuterLines>;
  using LinesOfB = device::Either<Spec::kSwapped, OuterLines, InnerLines>;
  using OuterStrip = Strip<kLanes, kHeight, Spec::kOuterKContiguous>;
  using Sums = Vector[kHeight][kVectors];

  struct Step {
    int depth;
    bool is_first;
    bool is_last;
    I64 d_leading;
  };

  template <typename Result, bool of_a>
  static Result AllLines(const Params& params,
                         const device::GlobalTensor<const Element<of_a>>& tensor, int batch,
                         int count) {
    const Element<of_a>* const data = tensor.data + batch * tensor.batch_stride;
    if constexpr (of_a && Spec::kGathers) {
      return {data, tensor.leading, count, {params.scales, batch}, &params.epilogue.groups};
    } else if constexpr (kDecodes<of_a>) {
      return {data, tensor.leading, count, {params.scales, batch}, nullptr};
    } else {
      return {data, tensor.leading, count};
    }
  }

  // Each part of B makes its own share of the tile.
  static void SumOverK(const Params& params, const device::RowTile& rows, int column, Sum* memory,
                       Output* d, I64 d_leading) {
    const BlockSizes sizes = params.block;
    const int tile_n = Spec::kSwapped ? rows.first : column;
    const int tile_width = Spec::kSwapped ? sizes.outer_lines : sizes.inner_lines;
    const auto a = AllLines<LinesOfA, true>(params, params.a, rows.batch,
                                            Spec::kSwapped ? params.epilogue.columns : rows.end);
    for (const PartOfB& part : params.b) {
      const int skipped = Max(part.first - tile_n, 0);
      const int first = tile_n + skipped - part.first;
      if (skipped >= tile_width || first >= part.columns) continue;
      const auto b = AllLines<LinesOfB, false>(params, part.tensor, rows.batch, part.columns);
      int k = 0;
      do {  // Also for K = 0, which stores zeros.
        const int depth = Min(sizes.depth, params.k - k);
        const Step step = {depth, k == 0, depth == params.k - k, d_leading};
        const auto of_b = b.From(first, k, tile_width - skipped);
        if constexpr (Spec::kSwapped) {
          Multiply(step, of_b, a.From(column, k, sizes.inner_lines), sizes, memory,
                   d + skipped * d_leading);
        } else {
          Multiply(step, a.From(rows.first, k, sizes.outer_lines), of_b, sizes, memory,
                   d + skipped);
        }
        k += depth;
      } while (k < params.k);
    }
  }

  static void Multiply(const Step& step, const OuterLines& outer, const InnerLines& inner,
                       const BlockSizes& sizes, Sum* memory, Output* d) {
    Sum* const strip = memory + sizes.OuterOffset();
    Sums* sums = reinterpret_cast<Sums*>(memory + sizes.SumsOffset(kHeight));
    PackPanels<kLanes, kWidth>(inner, step.depth, memory);
    for (int row = 0; row < outer.count; row += kHeight) {
      PackStrip<kLanes, kHeight>(outer.From(row, 0, kHeight), step.depth, strip);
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
    if constexpr (Spec::kOuterKContiguous && !kDecodes<!Spec::kSwapped>) {
      const int k = turn * static_cast<int>(kCacheLineBytes / sizeof(*outer.first));
      if (k >= depth) return;
      for (int line = row; line < Min(row + kHeight, outer.count); ++line)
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
