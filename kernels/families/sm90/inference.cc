#include "kernels/families/sm90/inference.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "kernels/families/sm90/estimate.h"
#include "kernels/families/sm90/rules.h"

namespace hone::sm90 {
namespace {

using layout::Schedule;
using layout::Sm90Block;

constexpr int kWidestSwizzleBytes = 128;

// Deeper pipelines hide no more latency.
constexpr int kMostInferredStages = 12;

// With so few accumulators, a TMA store's latency costs more than its bandwidth saves.
constexpr int kMostDirectAccumulators = 16;

int InferConsumers(const Sm90Block& block) {
  if (block.schedule == Schedule::kPingPong) return 2;
  return block.Slabs() == 4 ? 2 : block.Slabs();
}

int InferSwizzleBytes(const Sm90Block& block) {
  if (block.left_mn_major && block.right_mn_major) return kWidestSwizzleBytes;
  return std::min(kWidestSwizzleBytes, block.tile_depth * block.Left().element_bytes);
}

// The widest that divides the tile and that a swizzle spans.
int InferStoreColumns(const Sm90Block& block) {
  const int element_bytes = block.staging.transposed ? 2 : std::max(2, block.staging.element_bytes);
  return std::gcd(block.tile_columns, kWidestSwizzleBytes / element_bytes);
}

bool InferStaged(const Problem& problem, const Given& given, const Sm90Block& block) {
  return given.store_columns || given.store_buffers ||
         (block.AccumulatorRegisters() > kMostDirectAccumulators &&
          block.tile_rows >= layout::kStripRows && CheckTmaStores(problem).ok());
}

// Shared memory goes to stages first, and what is left over to staging tiles.
void InferBuffers(const Problem& problem, const Target& target, const Given& given,
                  Sm90Block& block) {
  const bool staged = given.staged.value_or(InferStaged(problem, given, block));
  if (staged) {
    block.staging.columns = given.store_columns.value_or(InferStoreColumns(block));
    block.store_buffers = given.store_buffers.value_or(1);
  }
  const int limit = SharedBytesLimit(target, block.blocks_per_sm);
  block.stages = given.stages.value_or(
      std::clamp(limit / block.StageBytes(), kLeastStages, kMostInferredStages));
  while (!given.stages && block.stages > kLeastStages && block.SharedBytes() > limit) {
    --block.stages;
  }
  if (!staged || given.store_buffers) return;
  block.store_buffers = 4;
  while (block.store_buffers > 1 && block.SharedBytes() > limit) block.store_buffers /= 2;
}

Settings InferAround(const Problem& problem, const Target& target, const Given& given,
                     const TileShape& tile, bool swapped) {
  const bool a_mn_major = problem.a.column_major;
  const bool b_mn_major = !problem.b.column_major;
  Sm90Block block{.tile_rows = tile.rows,
                  .tile_columns = tile.columns,
                  .tile_depth = tile.depth,
                  .swapped = swapped,
                  .left_mn_major = swapped ? b_mn_major : a_mn_major,
                  .right_mn_major = swapped ? a_mn_major : b_mn_major,
                  .schedule = given.schedule,
                  .mma_depth = given.mma_depth,
                  .cluster_rows = given.cluster_rows,
                  .cluster_columns = given.cluster_columns,
                  .split_k = given.split_k,
                  .blocks_per_sm = given.blocks_per_sm,
                  .staging = {.element_bytes = SizeBytes(problem.d.type),
                              .transposed = problem.d.column_major != swapped}};
  block.swizzle_bytes = given.swizzle_bytes.value_or(InferSwizzleBytes(block));
  block.consumers = given.consumers.value_or(InferConsumers(block));
  InferBuffers(problem, target, given, block);
  // A narrow problem streams one operand from DRAM, which likes long bursts.
  const bool narrow = std::min(problem.m(), problem.n()) <= 256;
  return {.block = block,
          .persistence = given.persistence.value_or(block.split_k > 1 ? Persistence::kNone
                                                                      : Persistence::kEven),
          .order = given.order,
          .l2_promotion_bytes = given.l2_promotion_bytes.value_or(narrow ? 256 : 128)};
}

}  // namespace

absl::StatusOr<Settings> Infer(const Problem& problem, const Target& target, const Given& given) {
  const std::vector<TileShape> tiles =
      given.tile ? std::vector{*given.tile}
                 : std::vector<TileShape>{{128, 256, 64}, {128, 192, 64}, {128, 128, 64},
                                          {192, 128, 64}, {64, 128, 64},  {64, 64, 128},
                                          {64, 32, 128},  {64, 16, 128},  {64, 8, 128}};
  const std::vector<bool> swaps =
      given.swapped ? std::vector{*given.swapped} : std::vector{false, true};

  absl::Status first_broken_rule;
  std::optional<Settings> best;
  double best_us = std::numeric_limits<double>::infinity();
  for (const TileShape& tile : tiles) {
    for (const bool swapped : swaps) {
      const Settings settings = InferAround(problem, target, given, tile, swapped);
      const absl::Status legal = CheckSettings(problem, target, settings);
      first_broken_rule.Update(legal);
      if (!legal.ok()) continue;
      if (const double time_us = EstimateUs(problem, target, settings); time_us < best_us) {
        best = settings;
        best_us = time_us;
      }
    }
  }
  if (!best) return first_broken_rule;
  return *best;
}

}  // namespace hone::sm90
