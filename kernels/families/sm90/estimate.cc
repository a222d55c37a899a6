#include "kernels/families/sm90/estimate.h"

#include <algorithm>
#include <cmath>

#include "kernels/families/epilogue_plan.h"
#include "kernels/families/sm90/rules.h"
#include "kernels/families/sm90/strips.h"

namespace hone::sm90 {
namespace {

using layout::Sm90Block;

// Fitted to timings on an H100 SXM. They only rank configs, so other Hoppers share them.
constexpr double kCyclesPerUs = 1990;
constexpr double kDramBytesPerUs = 3.11e6;
constexpr double kL2UsPerByte = 1.27e-8;
constexpr double kFeedBytesPerCycle = 121;
constexpr double kSharedBytesPerCycle = 115;
constexpr double kLoadLatencyCycles = 1340;
constexpr double kStepCycles = 56;
constexpr double kEpilogueCycles = 3030;
constexpr double kStagedCyclesPerElement = 0.005;
constexpr double kDirectCyclesPerElement = 0.2;
constexpr double kSplitCyclesPerElement = 0.1;
constexpr double kRelaunchCycles = 4500;
constexpr double kLaunchUs = 0.8;
constexpr double kClusterUs = 0.74;
constexpr double kRepackUs = 2;
constexpr double kSplitUs = 0.22;

// Limits that are close to each other overlap imperfectly.
double SoftMax(double a, double b) {
  constexpr double kSharpness = 3.55;
  return std::pow(std::pow(a, kSharpness) + std::pow(b, kSharpness), 1 / kSharpness);
}

// Narrow swizzles make TMA move short rows.
double SwizzleSlowdown(int swizzle_bytes) {
  return swizzle_bytes == 128 ? 1 : swizzle_bytes == 64 ? 1.025 : swizzle_bytes == 32 ? 1.6 : 3;
}

// One wgmma takes half a cycle for each column, unless reading its operands takes longer.
double MultiplyCycles(const Sm90Block& block) {
  const double operand_bytes = (layout::kWgmmaRows + block.tile_columns) * layout::kWgmmaDepth * 2;
  const double wgmma = std::max(block.tile_columns / 2.0, operand_bytes / kSharedBytesPerCycle);
  const int wgmmas = block.Slabs() * block.tile_depth / layout::kWgmmaDepth;
  return wgmmas * wgmma + kStepCycles;
}

double StepCycles(const Sm90Block& block, double blocks_together) {
  const double multiply = MultiplyCycles(block);
  const double feed = block.StageBytes() / kFeedBytesPerCycle;
  const double latency = (kLoadLatencyCycles + multiply) / ((block.stages - 1) * blocks_together);
  return SoftMax(SoftMax(multiply, feed), latency) * SwizzleSlowdown(block.swizzle_bytes);
}

double StoreCycles(const Problem& problem, const Sm90Block& block) {
  const double per_element =
      block.strips.stores.buffers == 0
          ? kDirectCyclesPerElement
          : kStagedCyclesPerElement * (problem.d.column_major != block.swapped ? 1.1 : 1);
  return kEpilogueCycles + per_element * block.tile_rows * block.OutputColumns();
}

// A scheduler with one warp issues every other cycle, and with more nearly every cycle.
double EpilogueCycles(const Problem& problem, const Sm90Block& block) {
  const double lanes = layout::kWarpgroupThreads * (block.ConsumersPerTile() == 1 ? 0.5 : 0.8);
  const bool waits_for_loads = HasMatrixInputs(problem) && block.strips.loads.buffers == 0;
  const double instructions = EpilogueInstructions(problem) + (waits_for_loads ? 20 : 0);
  return StoreCycles(problem, block) +
         instructions * block.tile_rows * block.OutputColumns() / lanes;
}

// What one block reads from L2 for one tile.
double L2Bytes(const Problem& problem, const Sm90Block& block) {
  const double rows = std::min<double>(block.tile_rows, static_cast<double>(Rows(problem, block)));
  const double columns =
      std::min<double>(block.tile_columns, static_cast<double>(Columns(problem, block)));
  return static_cast<double>(StepsOfK(problem, block)) * block.tile_depth * 2 *
         (rows / block.cluster_columns + columns / block.cluster_rows);
}

}  // namespace

double EstimateUs(const Problem& problem, const Target& target, const Settings& settings) {
  const Sm90Block& block = settings.block;
  const auto clusters = static_cast<double>(ClusterTiles(problem, block));
  if (clusters == 0) return kLaunchUs;
  const Tail tail = TailOf(problem, target, settings);
  double tiles_per_sm =
      std::ceil((clusters - tail.tiles) * block.blocks_per_sm / ResidentClusters(target, block));
  if (tail.tiles > 0)
    tiles_per_sm += 1.0 * block.blocks_per_sm * tail.part_steps / StepsOfK(problem, block);
  const double blocks_together = std::min<double>(block.blocks_per_sm, std::ceil(tiles_per_sm));

  const bool overlapped = block.schedule == layout::Schedule::kPingPong || blocks_together > 1;
  const double between_tiles =
      (overlapped ? 0 : EpilogueCycles(problem, block)) +
      (settings.persistence == Persistence::kNone ? kRelaunchCycles / blocks_together : 0);
  const double tile_cycles =
      std::max(static_cast<double>(StepsOfK(problem, block)) * StepCycles(block, blocks_together),
               overlapped ? EpilogueCycles(problem, block) - StoreCycles(problem, block) : 0);
  const double sm_us =
      (tiles_per_sm * tile_cycles + (std::ceil(tiles_per_sm) - 1) * between_tiles) / kCyclesPerUs;
  const double dram_us = TrafficBytes(problem) / kDramBytesPerUs;
  const double l2_us = clusters * block.ClusterBlocks() * L2Bytes(problem, block) * kL2UsPerByte;

  double fixed_us =
      kLaunchUs + (MultiplyCycles(block) + EpilogueCycles(problem, block)) / kCyclesPerUs;
  if (block.ClusterBlocks() > 1) fixed_us += kClusterUs;
  if (tail.tiles > 0) fixed_us += tail.parts > MostUnfoldedParts(block) ? 4 : 2.5;
  if (block.overlap == layout::Overlap::kEarlyB)
    fixed_us -= 2 * block.SharedBytes() < target.shared_bytes_per_block ? 2 : 1.2;
  if (block.overlap == layout::Overlap::kStart) fixed_us -= 0.6;
  if (block.split_k > 1) {
    fixed_us +=
        kSplitUs + kSplitCyclesPerElement * block.tile_rows * block.tile_columns / kCyclesPerUs;
  }
  for (const Matrix& operand : {problem.a, problem.b}) {
    if (!NeedsRepacking(problem, operand)) continue;
    fixed_us +=
        kRepackUs + 2 * static_cast<double>(operand.SpanBytes(problem.batch)) / kDramBytesPerUs;
  }
  return fixed_us + SoftMax(sm_us, dram_us) + l2_us;
}

}  // namespace hone::sm90
