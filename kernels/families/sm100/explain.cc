// What follows from sm100's knobs, for a person.
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/families/sm100/family.h"
#include "kernels/families/tma/explain.h"
#include "kernels/layout/bank_conflicts.h"
#include "support/text.h"

namespace hone::sm100 {
namespace {

using absl::StrCat;
using absl::StrFormat;
using explanation::BytesLine;
using explanation::Line;
using layout::Sm100Block;

std::string ExplainGrid(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm100Block& block = settings.block;
  const int64_t tiles = ClusterTiles(problem, block);
  const int resident = ResidentTiles(target, block);
  return StrCat(
      "Grid\n", explanation::ProductLine(block.swap_ab),
      Line("tile",
           StrFormat("%d of M and %d of N, for %s", block.ClusterTileM(), block.ClusterTileN(),
                     block.cluster_rows > 1 ? "a pair of blocks" : "one block")),
      Line("waves", StrFormat("%.2f: %s, %d at a time", static_cast<double>(tiles) / resident,
                              Counted(tiles, "tile"), resident)),
      Line("order", Describe(settings.order)),
      Line("steps of K", WithCommas(StepsOfK(problem, block))),
      Line("warps", StrCat("4 for the epilogue, ", block.Widens() ? "4 that widen B, " : "",
                           "a loader, and one whose elected thread multiplies")));
}

std::string ExplainInstruction(const Sm100Block& block) {
  constexpr std::array kKinds = {"f16", "tf32", "i8", "f8f6f4", "mxf8f6f4", "mxf4", "mxf4nvf4"};
  const layout::Tcgen05Mma mma = block.Mma();
  return StrCat(
      "Instruction\n",
      Line("tcgen05.mma", StrFormat("kind::%s, cta_group::%d, %d x %d x %d",
                                    kKinds.at(static_cast<size_t>(mma.Kind())), block.cluster_rows,
                                    mma.rows, mma.columns, block.InstructionDepth())),
      Line("descriptor", StrFormat("0x%08x", mma.Descriptor())),
      block.RunDepth() == 0
          ? ""
          : Line("runs", StrCat("each ", block.RunDepth(),
                                " of K takes an accumulator, and is scaled in registers")));
}

std::string ExplainOperand(const Problem& problem, const Sm100Block& block, bool is_left) {
  const char* const name = block.IsA(is_left) ? "A" : "B";
  const layout::OperandTile tile = block.Tile(is_left);
  const layout::OperandTile piece = block.Piece(is_left);
  std::string text = explanation::OperandLines(problem, name, tile);
  if (block.IsA(is_left) && block.gathers) {
    text +=
        Line("TMA gather4", StrFormat("%s, %d for each stage", explanation::BoxText(name, tile, 4),
                                      tile.Boxes() * tile.extent / 4));
  } else {
    text += Line("TMA box", StrFormat("%s, %d for each stage%s",
                                      explanation::BoxText(name, tile, piece.BoxOuter()),
                                      piece.Boxes() * block.Pieces(is_left),
                                      !is_left && block.cluster_rows > 1 ? " of each block" : ""));
  }
  if (is_left && block.Widens())
    return text + Line("widened", StrCat("to ", Name(problem.a.type),
                                         ", and put in tensor memory by 16x128b.x4"));
  const unsigned start = is_left ? 0 : block.Left().Bytes();
  const uint64_t bits = layout::Tcgen05MatrixDescriptor(tile, start);
  const auto field = [bits](int shift) { return (bits >> shift & 0x3FFF) << 4; };
  return StrCat(text,
                Line("descriptor", StrFormat("0x%016x: start %d, LBO %d, SBO %d", bits, start,
                                             field(16), field(32))),
                explanation::StepsLine(tile, block.InstructionDepth()),
                tile.wide_chunks ? "" : explanation::ConflictsLine(ConflictWays(tile)));
}

std::string ExplainScales(const Sm100Block& block) {
  if (block.ScaleTiles() == 0) return "";
  return StrCat(
      "Scales\n",
      Retiles(block)
          ? Line("source", "A's are first copied to scratch, in bands of the groups' tiles")
          : "",
      Line("each stage", StrFormat("%s of 512 bytes along K, for 1 band of rows and %d of columns",
                                   Counted(block.ScaleTiles(), "tile"), block.RightBands())),
      Line("in a tile", "scale s of line r is byte 16(r mod 32) + 4(r/32) + s"),
      Line("tcgen05.cp", StrFormat("32x128b.warpx4, descriptor 0x%016x",
                                   layout::Tcgen05ScalesDescriptor(block.ScalesOffset()))));
}

// The columns of `count` equal buffers from `first`.
std::string SlicesLine(absl::string_view label, int first, int count, int columns,
                       absl::string_view note = "") {
  if (count * columns == 0) return "";
  return Line(label, StrFormat("%d to %d: %d x %d%s", first, first + count * columns - 1, count,
                               columns, note));
}

std::string ExplainTensorMemory(const Sm100Block& block) {
  // In the order of the enumeration.
  constexpr std::array kCells = {"lane t, column r",
                                 "lane t/4 + 8(t mod 2), column (t/2) mod 2 + 2r",
                                 "lane t/4 + 8(r mod 2), column t mod 4 + 4(r/2)",
                                 "lane t/4 + 8((r/2) mod 2), column r mod 2 + 2(t mod 4) + 8(r/4)",
                                 "lane t mod 16, column r + (t/16) x the repeats"};
  const layout::TensorAccess load = block.Load();
  return StrCat(
      "Tensor memory, in columns\n",
      SlicesLine("accumulators", 0, block.accumulators, block.tile_columns),
      SlicesLine("scales", block.SumColumns(), block.stages, block.ScaleColumns(),
                 ", and 4 for each tile of a stage"),
      SlicesLine("widened B", block.SumColumns(), block.Slots(), block.SlotColumns(),
                 ", and 8 for each instruction"),
      Line("allocated", StrCat(block.AllocatedColumns(), " of ", layout::kTensorColumns)),
      Line("row m", block.tile_rows == layout::kTensorLanes ? "is in lane m"
                                                            : "is in lane m mod 16 + 32(m/16)"),
      Line("tcgen05.ld", StrFormat("%s.x%d: %d columns in %d registers, with no 16-bit packing",
                                   kShapeNames.at(static_cast<size_t>(load.shape)), load.repeats,
                                   block.PieceColumns(), load.Registers())),
      Line("", StrCat("register r of thread t holds ", kCells.at(static_cast<size_t>(load.shape)))),
      block.ExchangeRowBytes() == 0
          ? ""
          : Line("", "which an exchange in shared memory puts in the order of 16x256b"));
}

std::string ExplainBudget(const Target& target, const Sm100Block& block) {
  return StrCat("Shared memory, in bytes\n",
                BytesLine("stages", block.EpilogueOffset(),
                          StrCat(" for ", block.stages, " x ", WithCommas(block.StageBytes()))),
                BytesLine("epilogue", block.ExchangeOffset() - block.EpilogueOffset()),
                BytesLine("exchange", block.GroupsOffset() - block.ExchangeOffset()),
                BytesLine("groups", block.BarriersOffset() - block.GroupsOffset()),
                BytesLine("barriers", block.SharedBytes() - block.BarriersOffset()),
                BytesLine("total", block.SharedBytes(),
                          StrCat(" of ", WithCommas(target.shared_bytes_per_block))));
}

}  // namespace

std::string Explain(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm100Block& block = settings.block;
  return StrCat(ExplainGrid(problem, target, settings), ExplainInstruction(block),
                ExplainOperand(problem, block, true), ExplainOperand(problem, block, false),
                ExplainScales(block), ExplainTensorMemory(block),
                explanation::TensorLines(problem, block.strips), ExplainBudget(target, block));
}

}  // namespace hone::sm100
