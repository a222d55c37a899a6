// What follows from sm80's knobs, for a person.
#include "absl/strings/substitute.h"
#include "kernels/families/common/operand_plan.h"
#include "kernels/families/sm80/family.h"
#include "kernels/layout/bank_conflicts.h"
#include "support/text.h"

namespace hone::sm80 {
namespace {

std::string Describe(const Problem& problem, const Matrix& operand,
                     const layout::OperandTile& tile) {
  const bool by_matrices =
      operand.type != DType::kF64 && (!tile.mn_major || tile.element_bytes == 2);
  const bool widened = ValueBits(operand.type) < ValueBits(problem.a.type);
  const bool is_copied =
      NeedsRepacking(problem, operand) || (&operand == &problem.b && problem.has_parts());
  return absl::StrCat(is_copied ? "from an aligned copy in scratch, " : "",
                      WithCommas(tile.Bytes()), " bytes a stage by cp.async, ",
                      tile.mn_major ? "MN" : "K", "-major with a swizzle of ", tile.swizzle_bytes,
                      " bytes; ",
                      widened       ? "widened in registers"
                      : by_matrices ? "read by ldmatrix"
                                    : "read by plain loads",
                      by_matrices && ConflictWays(tile) == 1 ? ", with no bank conflict" : "");
}

}  // namespace

std::string Explain(const Problem& problem, const Target& target, const Settings& settings) {
  const layout::Sm80Block& block = settings.block;
  const bool is_small_f64 = problem.a.type == DType::kF64 && !target.capabilities().mma_m16_f64;
  return absl::StrCat(
      absl::Substitute("grid: $0 blocks of $1 threads, up to $2 on an SM; $3\n",
                       WithCommas(Blocks(problem, settings)), block.Threads(),
                       BlocksPerSm(target, block), Describe(settings.order)),
      absl::Substitute(
          "warp: $0x$1x$2 of each stage by mma.$3, summed in $4$5; about $6 registers\n",
          settings.tile[0] / settings.warps[0], settings.tile[1] / settings.warps[1],
          block.WarpDepth(),
          is_small_f64 ? "m8n8k4" : absl::StrCat("m16n8k", block.InstructionDepth()),
          Name(AccumulatorType(problem.a.type)),
          block.promote_depth > 0
              ? absl::StrCat(" and promoted after ", block.promote_depth, " of K")
              : "",
          Registers(block)),
      absl::Substitute("A: $0\nB: $1\n",
                       Describe(problem, problem.a, block.Widens() ? block.Right() : block.Left()),
                       Describe(problem, problem.b, block.Widens() ? block.Left() : block.Right())),
      absl::Substitute(
          "shared memory: $0 stages of $1 bytes, then $2 for the epilogue; the device has $3\n",
          block.stages, WithCommas(block.StageBytes()), WithCommas(block.EpilogueBytes()),
          WithCommas(target.shared_bytes_per_block)));
}

}  // namespace hone::sm80
