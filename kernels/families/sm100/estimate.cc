// What a config of `sm100` should cost. Nothing here is fitted to a measurement, so it only orders
// the configs that a search then times.
#include <algorithm>

#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/sm100/family.h"

namespace hone::sm100 {
namespace {

using layout::Sm100Block;

// From a B200's published rates: 2.25 PFLOP/s in dense bf16 and 8 TB/s, over 148 SMs. At this clock
// an instruction of any type takes a cycle for two columns, whether it has 64 rows or 128.
constexpr double kCyclesPerUs = 1'850;
constexpr double kColumnsPerCycle = 2;
constexpr double kDramBytesPerSmCycle = 29;

// Round figures, as on Hopper.
constexpr double kLaunchUs = 3;
constexpr double kLoadLatencyCycles = 1'300;
constexpr double kHandOverCycles = 100;
constexpr double kL2BytesPerSmCycle = 56;
constexpr double kSharedBytesPerCycle = 128;
constexpr double kInstructionsToWiden = 3;  // For each value.
constexpr double kInstructionsToStore = 3;
constexpr double kInstructionsToExchange = 3;

// Four warps, each with a scheduler of its own, share work on the values of a tile.
double WarpgroupCycles(double values, double instructions) {
  return values * instructions / layout::kWarpgroupThreads;
}

// For `instructions` on each sum, after its load.
double DrainCycles(const Sm100Block& block, double instructions) {
  return kHandOverCycles +
         WarpgroupCycles(
             block.tile_rows * block.tile_columns,
             instructions + (block.ExchangeRowBytes() > 0 ? kInstructionsToExchange : 0));
}

// Work that takes turns with the tensor cores, unless it has an accumulator of its own.
double Beside(const Sm100Block& block, double multiplying, double draining) {
  return block.accumulators > 1 ? std::max(multiplying, draining) : multiplying + draining;
}

double StageCycles(const Sm100Block& block) {
  const double instructions = 1.0 * block.tile_depth / block.InstructionDepth();
  double multiplying = std::max(instructions * block.tile_columns / kColumnsPerCycle,
                                block.LoadedBytes() / kSharedBytesPerCycle);
  if (block.RunDepth() > 0) {
    multiplying =
        Beside(block, multiplying, DrainCycles(block, 1.5) * block.tile_depth / block.RunDepth());
  }
  const double widening =
      block.Widens() ? WarpgroupCycles(block.tile_rows * block.tile_depth, kInstructionsToWiden)
                     : 0;
  const double loading = block.LoadedBytes() / kL2BytesPerSmCycle;
  const double longest = std::max({multiplying, widening, loading, kHandOverCycles,
                                   (multiplying + kLoadLatencyCycles) / block.stages});
  return longest + 0.05 * (multiplying + widening + loading + kHandOverCycles - longest);
}

}  // namespace

double EstimateUs(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm100Block& block = settings.block;
  const auto waves =
      static_cast<double>(DivideUp(ClusterTiles(problem, block), ResidentTiles(target, block)));
  const double main_loop =
      static_cast<double>(DivideUp(problem.k(), block.tile_depth)) * StageCycles(block);
  const double epilogue =
      DrainCycles(block, EpilogueInstructions(problem) +
                             kInstructionsToStore * (block.strips.stores.buffers > 0 ? 1 : 2));
  const double each_later =
      block.RunDepth() > 0 ? main_loop + epilogue : Beside(block, main_loop, epilogue);
  const double busy =
      kLoadLatencyCycles + main_loop + epilogue + std::max(waves - 1, 0.0) * each_later;
  const double memory = TrafficBytes(problem) / kDramBytesPerSmCycle / target.cores;
  return kLaunchUs * (Retiles(block) ? 2 : 1) +
         (std::max(busy, memory) + 0.1 * std::min(busy, memory)) / kCyclesPerUs;
}

}  // namespace hone::sm100
