// sm100's knobs, the values inferred for those that a config leaves out, and its seeds.
#include <algorithm>
#include <array>

#include "kernels/families/sm100/family.h"
#include "kernels/families/tma/tensor_maps.h"

namespace hone::sm100 {
namespace {

using layout::MmaType;
using layout::Sm100Block;

constexpr size_t kMaxSeeds = 96;
constexpr int kMaxStages = 12;
// With fewer, loads and instructions no longer overlap well.
constexpr int kMinUsefulStages = 3;

std::vector<int> TileColumns() {
  std::vector<int> columns = Steps(32, 256, 16);
  columns.insert(columns.begin(), {8, 16, 24});
  return columns;
}

// 64 to 256 bytes of A, or for widened weights twice that.
std::vector<int> TileDepths(const Problem& problem) {
  const int least = problem.has_quantised_weights() ? 64 : 64 * 8 / ValueBits(problem.a.type);
  return {least, 2 * least, 4 * least};
}

MmaType MmaTypeOf(DType type) {
  if (IsFp4(type)) return MmaType::kE2M1;
  if (type == DType::kE4M3 || type == DType::kMXFP8) return MmaType::kE4M3;
  if (type == DType::kE5M2) return MmaType::kE5M2;
  if (type == DType::kS8) return MmaType::kS8;
  if (type == DType::kTF32) return MmaType::kTF32;
  return type == DType::kF16 ? MmaType::kF16 : MmaType::kBF16;
}

// Two let the epilogue overlap the next tile. Runs of K are short, and so need more.
int InferAccumulators(Settings settings) {
  Sm100Block& block = settings.block;
  settings.Infer(block.stages, kMinUsefulStages);
  block.accumulators = block.RunDepth() > 0 ? 4 : 2;
  while (block.accumulators > 1 && block.UsedColumns() > layout::kTensorColumns)
    block.accumulators /= 2;
  return block.accumulators;
}

// By rules of thumb, around the tile, the side and the cluster that the settings have.
Settings InferAround(const Problem& problem, const Target& target, Settings settings) {
  Sm100Block& block = settings.block;
  DescribeOperands(problem, block);
  block.is_pair = block.cluster_rows == 2;
  block.head_start = problem.may_overlap ? layout::HeadStart::kSetup : layout::HeadStart::kNone;
  block.right_type = MmaTypeOf(block.swap_ab ? problem.a.type : problem.b.type);
  block.left_type = problem.has_quantised_weights()
                        ? block.right_type
                        : MmaTypeOf(block.swap_ab ? problem.b.type : problem.a.type);
  block.grids = problem.grids();

  settings.Infer(block.smem_swizzle,
                 std::min(kWidestSwizzleBytes, block.tile_depth * block.right_bits / 8));
  // A narrower swizzle saves loading lines that the tile lacks.
  while (!settings.IsGiven(block.smem_swizzle) && block.right_mn_major && block.smem_swizzle > 32 &&
         block.Piece(false).extent * block.right_bits / 8 % block.smem_swizzle != 0) {
    block.smem_swizzle /= 2;
  }
  settings.Infer(block.accumulators, InferAccumulators(settings));
  block.strips.warps = layout::kWarpgroupWarps;
  block.strips.strips = block.StripsOfWarp();
  block.strips.scatters = problem.scatters;
  LayOutStrips(problem, settings, block.tile_columns > 16 || HasMatrixInputs(problem), block);
  const int stages_of_scales =
      (layout::kTensorColumns - block.SumColumns()) / std::max(block.ScaleColumns(), 1);
  FillSharedMemory(settings,
                   block.ScaleTiles() > 0 ? std::min(stages_of_scales, kMaxStages) : kMaxStages,
                   target.shared_bytes_per_block, block);
  settings.Infer(settings.l2_promotion, 128);
  InferTileOrder(problem, settings, settings.order);
  return settings;
}

// The complete settings that keep what is given, and differ in tile, side or pair. The most usual
// come first.
std::vector<Settings> Completions(const Problem& problem, const Target& target, Settings settings) {
  Sm100Block& block = settings.block;
  const std::vector<int> depths = TileDepths(problem);
  std::vector<int> widths = TileColumns();
  std::ranges::reverse(widths);
  std::vector<std::array<int, 3>> tiles;
  for (const int rows : {128, 64}) {
    for (const int columns : widths) {
      for (const int depth : {depths[1], depths[2], depths[0]})
        tiles.push_back({rows, columns, depth});
    }
  }
  if (settings.IsGiven(block.tile_rows))
    tiles = {{block.tile_rows, block.tile_columns, block.tile_depth}};
  const bool usually_swapped = problem.has_quantised_weights();
  std::vector<Settings> all;
  for (const auto& [rows, columns, depth] : tiles) {
    block.tile_rows = rows;
    block.tile_columns = columns;
    block.tile_depth = depth;
    for (const bool swapped : {usually_swapped, !usually_swapped}) {
      for (const int blocks : {1, 2}) {
        settings.Infer(block.swap_ab, swapped);
        settings.Infer(block.cluster_rows, blocks);
        if (block.swap_ab == swapped && block.cluster_rows == blocks)
          all.push_back(InferAround(problem, target, settings));
      }
    }
  }
  return all;
}

}  // namespace

KnobTable Knobs(const Problem& problem, const Target& /*target*/, Settings& settings) {
  Sm100Block& block = settings.block;
  KnobTable main_loop = {
      {"tile", HONE_MEMBERS(block.tile_rows, block.tile_columns, block.tile_depth),
       Tuples(std::vector{64, 128}, TileColumns(), TileDepths(problem)),
       "a block's rows, columns and K: MxNxK, or NxMxK with swap_ab=1"},
      {"swap_ab", HONE_MEMBERS(block.swap_ab), Texts({"0", "1"}),
       "put B on the lanes of tensor memory and A on its columns"},
      {"cluster", HONE_MEMBERS(block.cluster_rows, block.cluster_columns), Texts({"1x1", "2x1"}),
       "one block, or a pair that shares each instruction and its right operand"},
      {"stages", HONE_MEMBERS(block.stages), OneOf(Steps(2, kMaxStages)),
       "tiles of A and B in flight", kFollows, 0.015},
      {"accumulators", HONE_MEMBERS(block.accumulators), OneOf({1, 2, 4}),
       "buffers of sums in tensor memory", kFollows, 0.03},
      {"smem_swizzle", HONE_MEMBERS(block.smem_swizzle), Texts({"none", "32", "64", "128"}),
       "bytes in the shared-memory swizzle of A and B", kFollows, 0.01},
      {"l2_promotion", HONE_MEMBERS(settings.l2_promotion), Texts({"none", "128", "256"}),
       "bytes that L2 fills are widened to", kFree, 0.003},
      {"sum_load", HONE_MEMBERS(block.sum_load), Texts({kShapeNames.begin(), kShapeNames.end()}),
       "the shape in which the epilogue loads tensor memory", kFree, 0.01},
  };
  return Joined(std::move(main_loop), StripKnobs(problem, settings, block),
                TileOrderKnobs(settings.order));
}

Settings Infer(const Problem& problem, const Target& target, Settings settings) {
  return Sm100Family().Best(problem, target, Completions(problem, target, settings));
}

std::vector<Config> Seeds(const Problem& problem, const Target& target) {
  std::vector<Config> seeds;
  for (const Settings& seed :
       Sm100Family().Ranked(problem, target, Completions(problem, target, {}))) {
    if (seeds.size() < kMaxSeeds) seeds.push_back(Sm100Family().ConfigOf(problem, target, seed));
  }
  return seeds;
}

}  // namespace hone::sm100
