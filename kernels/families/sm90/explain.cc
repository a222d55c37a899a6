// What follows from sm90's knobs, for a person.
#include "kernels/families/tma/explain.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/families/sm90/family.h"
#include "kernels/layout/bank_conflicts.h"
#include "support/text.h"

namespace hone::sm90 {
namespace {

using absl::StrCat;
using absl::StrFormat;
using explanation::BoxText;
using explanation::BytesLine;
using explanation::ConflictsLine;
using explanation::Line;
using explanation::OperandLines;
using explanation::ProductLine;
using explanation::StepsLine;
using explanation::TensorLines;
using layout::Sm90Block;

std::string ExplainGrid(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm90Block& block = settings.block;
  const int64_t tiles = ClusterTiles(problem, block);
  const int resident = ResidentClusters(target, block);
  const Tail tail = TailOf(problem, target, settings);
  return StrCat(
      "Grid\n", ProductLine(block.swap_ab),
      Line("cluster", StrFormat("%d x %d tiles x %d of K, covering %d of M and %d of N",
                                block.cluster_rows, block.cluster_columns, block.split_k,
                                block.ClusterTileM(), block.ClusterTileN())),
      Line("waves", StrFormat("%.2f: %s cluster tiles, %d at a time",
                              static_cast<double>(tiles) / resident, WithCommas(tiles), resident)),
      Line("order", Describe(settings.order)),
      Line("steps of K", WithCommas(StepsOfK(problem, block))),
      tail.tiles == 0 ? ""
                      : Line("last wave", StrFormat("%s, each in %d parts of %s",
                                                    Counted(tail.tiles, "cluster tile"), tail.parts,
                                                    Counted(tail.part_steps, "step"))));
}

std::string ExplainOperand(const Problem& problem, const Sm90Block& block, bool is_left) {
  const absl::string_view name = block.IsA(is_left) ? "A" : "B";
  const layout::OperandTile tile = block.Tile(is_left);
  const int sharers = block.Sharers(is_left);
  const int pieces = block.Pieces(is_left);
  const unsigned offset = is_left ? 0 : block.Left().Bytes();
  return StrCat(
      OperandLines(problem, name, tile),
      name == "B" && problem.has_parts()
          ? Line("parts",
                 StrCat(block.parts_of_b, ", each read in place by a tensor map of its own"))
          : "",
      name == "A" && problem.gathers
          ? Line("gathered", "by cp.async, 16 bytes at a time")
          : Line("TMA box",
                 StrFormat("%s, %d for each stage%s",
                           BoxText(name, tile, tile.Piece(pieces).BoxOuter() / sharers),
                           tile.Piece(pieces).Boxes() * pieces,
                           sharers == 1 ? "" : StrCat(", multicast to ", sharers, " blocks"))),
      name == "B" && problem.has_quantised_weights()
          ? Line("widened",
                 StrCat("to ", Name(problem.a.type),
                        block.scales.scales_weights ? " and scaled" : "", ", in registers"))
          : Line("descriptor",
                 StrFormat("0x%016x: start %d, LBO %d, SBO %d",
                           layout::WgmmaDescriptor(tile, offset), offset,
                           layout::LeadingByteOffset(tile), layout::StrideByteOffset(tile))) +
                StepsLine(tile, layout::kWgmmaDepthBytes / tile.element_bytes),
      ConflictsLine(ConflictWays(tile)));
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
      block.Slices() == 1
          ? ""
          : Line("slices", StrCat("each consumer takes ", block.SliceDepth(), " of a stage's K")),
      block.CopierWarps() == 0 ? ""
                               : Line("copiers", StrCat(Counted(block.CopierWarps(), "warp"),
                                                        ", for what TMA cannot load")),
      block.promote == 0
          ? ""
          : Line("promotion", StrCat("each slab's partial sums join the f32 ones after ",
                                     block.promote, " of K")),
      Line("registers", StrFormat("%d accumulators, of %d", block.AccumulatorRegisters(),
                                  block.ConsumerRegisters())),
      Line("accumulator", "register j of lane l in warp w holds row 16w + l/4 + 8((j/2) mod 2),"),
      Line("", "column 8(j/4) + 2(l mod 4) + (j mod 2)"));
}

std::string ExplainBudget(const Target& target, const Sm90Block& block) {
  return StrCat(
      "Shared memory, in bytes\n",
      BytesLine("stages", block.EpilogueOffset(),
                StrCat(" for ", block.stages, " x ", WithCommas(block.StageBytes()))),
      BytesLine("epilogue", block.strips.Bytes()),
      BytesLine("partial sums", block.ScalesOffset() - block.PartialsOffset()),
      BytesLine("scales", block.GroupsOffset() - block.ScalesOffset()),
      BytesLine("groups", block.PipelineBarriersOffset() - block.GroupsOffset()),
      BytesLine("barriers", block.SharedBytes() - block.PipelineBarriersOffset()),
      BytesLine("total", block.SharedBytes(),
                StrCat(" of ", WithCommas(SharedBytesLimit(target, block.blocks_per_sm)))));
}

}  // namespace

std::string Explain(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm90Block& block = settings.block;
  return StrCat(ExplainGrid(problem, target, settings), ExplainWarps(block),
                ExplainOperand(problem, block, true), ExplainOperand(problem, block, false),
                TensorLines(problem, block.strips), ExplainBudget(target, block));
}

}  // namespace hone::sm90
