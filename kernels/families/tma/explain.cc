#include "kernels/families/tma/explain.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/families/common/operand_plan.h"
#include "kernels/layout/bank_conflicts.h"
#include "kernels/layout/wgmma_descriptor.h"
#include "support/text.h"

namespace hone::explanation {
namespace {

using absl::StrCat;
using absl::StrFormat;

std::string SwizzleText(int bytes) {
  return bytes == 0 ? "no swizzle" : StrCat(bytes, "-byte swizzle");
}

absl::string_view LinesOf(absl::string_view name) { return name == "A" ? "M" : "N"; }

std::string ExplainMatrix(const layout::StripLayout& strips, const epilogue::Tensor& tensor) {
  const layout::StagingRing& ring = tensor.is_output() ? strips.stores : strips.loads;
  const absl::string_view label = tensor.is_output() ? "stores" : "loads";
  if (!ring.Has(tensor.port.tensor)) {
    const bool paired = (strips.paired >> tensor.port.tensor & 1) != 0;
    return StrCat(tensor.name, "\n",
                  Line(label, paired ? "direct, two elements each" : "direct, one element each"));
  }
  const layout::StagingTile tile = strips.TileOf(tensor.port);
  const bool by_matrices = tile.element_bytes == 2;
  const std::string instruction =
      StrCat(tensor.is_output() ? "st" : "ld", !by_matrices      ? ".shared"
                                               : tile.transposed ? "matrix.trans"
                                                                 : "matrix");
  return StrCat(tensor.name, " in shared memory\n",
                Line(label, StrFormat("%s and TMA%s, through %d x %s bytes for each warp",
                                      instruction, strips.scatters ? "'s scatter4" : "",
                                      ring.buffers, WithCommas(tile.Bytes()))),
                Line("TMA box", StrFormat("%d x %d, %s", tile.BoxInner(), tile.BoxOuter(),
                                          SwizzleText(tile.SwizzleBytes()))),
                by_matrices ? ConflictsLine(ConflictWays(tile)) : "");
}

}  // namespace

std::string Line(absl::string_view label, absl::string_view text) {
  return StrFormat("  %-16s%s\n", label, text);
}

std::string BytesLine(absl::string_view label, int count, absl::string_view note) {
  return count == 0 ? "" : Line(label, StrFormat("%7s%s", WithCommas(count), note));
}

std::string ProductLine(bool swapped) {
  return Line("product", swapped ? "B'A': rows run along N, and columns along M"
                                 : "AB: rows run along M, and columns along N");
}

std::string OperandLines(const Problem& problem, absl::string_view name,
                         const layout::OperandTile& tile) {
  const bool in_pairs = ValuesInElement(name == "A" ? problem.a.type : problem.b.type) == 2;
  return StrCat(
      name, " in shared memory", in_pairs ? ", counting K in bytes of two values\n" : "\n",
      NeedsRepacking(problem, name == "A" ? problem.a : problem.b)
          ? Line("source", "a copy in scratch, since TMA needs 16-byte alignment")
          : "",
      Line("atom",
           StrFormat("%s-major, %s%s: %s, %s bytes", tile.mn_major ? LinesOf(name) : "K",
                     SwizzleText(tile.swizzle_bytes), tile.wide_chunks ? " of 32-byte pieces" : "",
                     BoxText(name, tile, tile.AtomBytes() / tile.RowBytes()),
                     WithCommas(tile.AtomBytes()))));
}

std::string BoxText(absl::string_view name, const layout::OperandTile& tile, int outer) {
  return StrFormat("%d of %s x %d of %s", tile.BoxInner(), tile.mn_major ? LinesOf(name) : "K",
                   outer, tile.mn_major ? "K" : LinesOf(name));
}

std::string StepsLine(const layout::OperandTile& tile, int depth) {
  std::string steps;
  for (int k = 0; k < tile.depth; k += layout::kWgmmaDepthBytes / tile.element_bytes) {
    absl::StrAppend(&steps, k == 0 ? "+" : " +", tile.Offset(0, k));
  }
  return Line(StrCat("each ", depth, " of K"), steps);
}

std::string ConflictsLine(int ways) {
  return Line("bank conflicts", ways == 1 ? "none" : StrCat(ways, "-way"));
}

std::string TensorLines(const Problem& problem, const layout::StripLayout& strips) {
  using epilogue::Axis;
  std::string text;
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    const Axis axis = AxisOf(tensor.port, strips.swapped);
    if (tensor.port.shape == epilogue::Shape::kMatrix) {
      text += ExplainMatrix(strips, tensor);
    } else if (tensor.port.IsRowSum()) {
      const int terms = strips.LanesOfRowSum() * strips.RunsOfRowSum() * layout::kRowSumRun;
      const bool aligned = (strips.aligned_sums >> tensor.port.tensor & 1) != 0;
      absl::StrAppend(&text, tensor.name, "\n",
                      Line("summed", StrCat("during the main loop, ", terms,
                                            " terms of each row at each step, ",
                                            aligned ? "four" : "one", " to a load")));
    } else if (!tensor.is_output()) {
      absl::StrAppend(
          &text, tensor.name, "\n",
          Line("loads", StrCat("during the main loop, into registers",
                               axis == Axis::kColumns ? " and then shared memory" : "")));
    } else {
      const bool crosses_warps = axis == Axis::kColumns || axis == Axis::kNeither ||
                                 (strips.swapped && tensor.port.block_columns > layout::kStripRows);
      absl::StrAppend(&text, tensor.name, "\n",
                      Line("reduced", StrCat("in registers, by shuffles",
                                             crosses_warps ? ", in shared memory" : "",
                                             axis == Axis::kBoth ? ""
                                             : strips.IsAtomic() ? ", then by atomics"
                                                                 : ", then by a later step")));
    }
  }
  return text;
}

}  // namespace hone::explanation
