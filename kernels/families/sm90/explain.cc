#include "kernels/families/sm90/explain.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/families/sm90/rules.h"
#include "kernels/layout/bank_conflicts.h"
#include "support/text.h"

namespace hone::sm90 {
namespace {

using absl::StrCat;
using absl::StrFormat;
using layout::Sm90Block;

std::string Line(absl::string_view label, absl::string_view text) {
  return StrFormat("  %-16s%s\n", label, text);
}

std::string SwizzleText(int bytes) {
  return bytes == 0 ? "no swizzle" : StrCat(bytes, "-byte swizzle");
}

std::string ConflictsText(int ways) { return ways == 1 ? "none" : StrCat(ways, "-way"); }

std::string ExplainGrid(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm90Block& block = settings.block;
  const int64_t tiles = ClusterTiles(problem, block);
  const int resident = ResidentClusters(target, block);
  const Tail tail = TailOf(problem, target, settings);
  return StrCat(
      "Grid\n",
      Line("product", block.swapped ? "B'A': rows run along N, and columns along M"
                                    : "AB: rows run along M, and columns along N"),
      Line("cluster", StrFormat("%d x %d tiles x %d of K, covering %d of M and %d of N",
                                block.cluster_rows, block.cluster_columns, block.split_k,
                                ClusterTileM(block), ClusterTileN(block))),
      Line("waves", StrFormat("%.2f: %s cluster tiles, %d at a time",
                              static_cast<double>(tiles) / resident, WithCommas(tiles), resident)),
      Line("order", Describe(settings.order)),
      Line("steps of K", WithCommas(StepsOfK(problem, block))),
      tail.tiles == 0 ? ""
                      : Line("last wave", StrFormat("%s, each in %d parts of %s",
                                                    Counted(tail.tiles, "cluster tile"), tail.parts,
                                                    Counted(tail.part_steps, "step"))));
}

std::string ExplainOperand(const Problem& problem, absl::string_view name,
                           const layout::OperandTile& tile, int sharers, int pieces,
                           unsigned offset) {
  const absl::string_view mn = name == "A" ? "M" : "N";
  const absl::string_view inner = tile.mn_major ? mn : "K";
  const absl::string_view outer = tile.mn_major ? "K" : mn;
  std::string steps;
  for (int k = 0; k < tile.depth; k += layout::kWgmmaDepthBytes / tile.element_bytes) {
    absl::StrAppend(&steps, k == 0 ? "+" : " +", tile.Offset(0, k));
  }
  return StrCat(
      name, " in shared memory\n",
      NeedsRepacking(problem, name == "A" ? problem.a : problem.b)
          ? Line("source", "a copy in scratch, since TMA needs 16-byte alignment")
          : "",
      Line("atom", StrFormat("%s-major, %s: %d of %s x %d of %s, %s bytes", inner,
                             SwizzleText(tile.swizzle_bytes), tile.BoxInner(), inner,
                             layout::kAtomRows, outer, WithCommas(tile.AtomBytes()))),
      name == "A" && problem.gathers
          ? Line("gathered", "by cp.async, 16 bytes at a time")
          : Line("TMA box",
                 StrFormat("%d of %s x %d of %s, %d for each stage%s", tile.BoxInner(), inner,
                           tile.Piece(pieces).BoxOuter() / sharers, outer,
                           tile.Piece(pieces).Boxes() * pieces,
                           sharers == 1 ? "" : StrCat(", multicast to ", sharers, " blocks"))),
      name == "B" && problem.has_quantised_weights()
          ? Line("widened", StrCat("to ", Name(problem.a.type), ", in registers"))
          : Line("descriptor",
                 StrFormat("0x%016x: start %d, LBO %d, SBO %d",
                           layout::WgmmaDescriptor(tile, offset), offset,
                           layout::LeadingByteOffset(tile), layout::StrideByteOffset(tile))) +
                Line(StrCat("each ", layout::kWgmmaDepthBytes / tile.element_bytes, " of K"),
                     steps),
      Line("bank conflicts", ConflictsText(ConflictWays(tile))));
}

std::string ExplainWarps(const Sm90Block& block) {
  const std::string producer =
      block.MovesRegisters()
          ? StrCat("a warpgroup, shrunk to ", block.ProducerRegisters(), " registers")
          : "a warp";
  return StrCat(
      "Warps\n", Line("threads", StrCat(block.Threads())), Line("producer", producer),
      Line("consumers",
           StrFormat("%d x 128 threads, each warpgroup issuing %d x m64n%dk%d", block.consumers,
                     block.SlabsPerConsumer(), block.tile_columns, block.InstructionDepth())),
      block.CopierWarps() == 0 ? ""
                               : Line("copiers", StrCat(Counted(block.CopierWarps(), "warp"),
                                                        ", for what TMA cannot load")),
      block.promote_depth == 0
          ? ""
          : Line("promotion", StrCat("each slab's partial sums join the f32 ones after ",
                                     block.promote_depth, " of K")),
      Line("registers", StrFormat("%d accumulators, of %d", block.AccumulatorRegisters(),
                                  block.ConsumerRegisters())),
      Line("accumulator", "register j of lane l in warp w holds row 16w + l/4 + 8((j/2) mod 2),"),
      Line("", "column 8(j/4) + 2(l mod 4) + (j mod 2)"));
}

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
                Line(label, StrFormat("%s and TMA, through %d x %s bytes for each warp",
                                      instruction, ring.buffers, WithCommas(tile.Bytes()))),
                Line("TMA box", StrFormat("%d x %d, %s", tile.BoxInner(), tile.BoxOuter(),
                                          SwizzleText(tile.SwizzleBytes()))),
                by_matrices ? Line("bank conflicts", ConflictsText(ConflictWays(tile))) : "");
}

std::string ExplainTensors(const Problem& problem, const layout::StripLayout& strips) {
  using epilogue::Axis;
  std::string text;
  for (const epilogue::Tensor& tensor : problem.epilogue->tensors) {
    const Axis axis = AxisOf(tensor.port, strips.swapped);
    if (tensor.port.shape == epilogue::Shape::kMatrix) {
      text += ExplainMatrix(strips, tensor);
    } else if (!tensor.is_output()) {
      absl::StrAppend(
          &text, tensor.name, "\n",
          Line("loads", StrCat("during the main loop, into registers",
                               axis == Axis::kColumns ? " and then shared memory" : "")));
    } else {
      const bool crosses_warps = axis == Axis::kColumns || axis == Axis::kNeither;
      absl::StrAppend(&text, tensor.name, "\n",
                      Line("reduced", StrCat("in registers, by shuffles",
                                             crosses_warps ? ", in shared memory" : "",
                                             axis == Axis::kBoth ? ""
                                             : strips.atomic     ? ", then by atomics"
                                                                 : ", then by a later step")));
    }
  }
  return text;
}

std::string ExplainBudget(const Target& target, const Sm90Block& block) {
  const auto bytes = [](absl::string_view label, int count, absl::string_view note = "") {
    return count == 0 ? "" : Line(label, StrFormat("%7s%s", WithCommas(count), note));
  };
  return StrCat("Shared memory, in bytes\n",
                bytes("stages", block.EpilogueOffset(),
                      StrCat(" for ", block.stages, " x ", WithCommas(block.StageBytes()))),
                bytes("epilogue", block.strips.Bytes()),
                bytes("partial sums", block.PartialsBytes()),
                bytes("scales", block.stages * block.scales.Bytes()),
                bytes("groups", block.PipelineBarriersOffset() - block.GroupsOffset()),
                bytes("barriers", block.SharedBytes() - block.PipelineBarriersOffset()),
                bytes("total", block.SharedBytes(),
                      StrCat(" of ", WithCommas(SharedBytesLimit(target, block.blocks_per_sm)))));
}

}  // namespace

std::string Explain(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm90Block& block = settings.block;
  return StrCat(
      ExplainGrid(problem, target, settings), ExplainWarps(block),
      ExplainOperand(problem, block.swapped ? "B" : "A", block.Left(), block.cluster_columns, 1, 0),
      ExplainOperand(problem, block.swapped ? "A" : "B", block.Right(), block.cluster_rows,
                     block.RightPieces(), block.Left().Bytes()),
      ExplainTensors(problem, block.strips), ExplainBudget(target, block));
}

}  // namespace hone::sm90
