// What a config of `sm80` should cost, from round figures.
#include <algorithm>

#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/common/operand_plan.h"
#include "kernels/families/sm80/family.h"

namespace hone::sm80 {
namespace {

constexpr double kCyclesPerUs = 1'700;
constexpr double kLaunchUs = 3;
constexpr double kLoadLatencyCycles = 1'300;
constexpr double kBarrierCycles = 80;
constexpr double kDramBytesPerSmCycle = 12;
constexpr double kL2BytesPerSmCycle = 42;
constexpr double kSharedBytesPerCycle = 128;
constexpr double kUnhiddenLoads = 0.5;  // The share of their time in which tensor cores idle.
constexpr double kSchedulersPerSm = 4;
constexpr double kInstructionsToWiden = 6;  // For each register.

// The cycles that an SM takes for each instruction.
double MmaCycles(const Problem& problem, const Target& target) {
  const SmRates rates = target.rates();
  if (problem.a.type == DType::kF64) return rates.f64_mma_cycles;
  return IsFp8(problem.a.type) ? rates.fp8_mma_cycles : rates.mma_cycles;
}

// The cycles that one block keeps an SM busy for one stage.
double StageCycles(const Problem& problem, const Target& target, const layout::Sm80Block& block) {
  const double steps = 1.0 * block.tile_depth / block.InstructionDepth();
  const double strips = block.tile_rows / 16.0;
  const double instructions = steps * strips * block.tile_columns / layout::kGroupColumns;
  const double shared_bytes =
      block.Left().Bytes() * (block.warps_across * (block.Widens() ? 2 : 1) + 1) +
      block.Right().Bytes() * (block.warps_down + 1);
  const double widening =
      block.Widens() ? 4 * steps * strips * block.warps_across * kInstructionsToWiden : 0;
  const double promoting = block.promote_depth == 0
                               ? 0
                               : 4 * instructions * block.InstructionDepth() / block.promote_depth;
  return std::max({instructions * MmaCycles(problem, target), shared_bytes / kSharedBytesPerCycle,
                   block.StageBytes() / kL2BytesPerSmCycle}) +
         kUnhiddenLoads * shared_bytes / kSharedBytesPerCycle + kBarrierCycles +
         (widening + promoting) / kSchedulersPerSm;
}

}  // namespace

double EstimateUs(const Problem& problem, const Target& target, const Settings& settings) {
  const layout::Sm80Block& block = settings.block;
  const int64_t blocks_on_sm = DivideUp(Blocks(problem, settings), target.cores);
  const auto waves = static_cast<double>(DivideUp(blocks_on_sm, BlocksPerSm(target, block)));
  const auto stages = static_cast<double>(DivideUp(problem.k(), block.tile_depth));
  const double stage_cycles = StageCycles(problem, target, block);
  const double epilogue_cycles = block.tile_rows * block.tile_columns *
                                 (block.warps_deep + 8 + EpilogueInstructions(problem)) /
                                 kSharedBytesPerCycle;

  const double busy = static_cast<double>(blocks_on_sm) * (stages * stage_cycles + epilogue_cycles);
  const double alone =
      stage_cycles * std::max(1.0, kSchedulersPerSm * layout::kWarpThreads / block.Threads());
  const double waiting =
      waves * (stages * std::max(alone, (alone + kLoadLatencyCycles) / (block.stages - 1)) +
               kLoadLatencyCycles + epilogue_cycles);
  const double memory = TrafficBytes(problem) / kDramBytesPerSmCycle / target.cores;
  // The limits overlap well, but never perfectly.
  const double longest = std::max({busy, waiting, memory});
  const double joining = JoiningBytes(problem) / kDramBytesPerSmCycle / target.cores;
  return kLaunchUs + (joining + longest + 0.1 * (busy + waiting + memory - longest)) / kCyclesPerUs;
}

}  // namespace hone::sm80
