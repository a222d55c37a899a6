// sm90's knobs, the values inferred for those that a config leaves out, and its seeds.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>

#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/sm90/family.h"
#include "kernels/families/tma/tensor_maps.h"
#include "kernels/problem/routing.h"

namespace hone::sm90 {
namespace {

using layout::Schedule;
using layout::Sm90Block;

constexpr std::array kTileRows = {8, 16, 32, 64, 128, 192, 256};
constexpr int kMaxTileColumns = 256;
constexpr int kMaxTailParts = 128;

// Deeper pipelines hide no more latency.
constexpr int kMaxInferredStages = 12;

// With so few accumulators, a TMA store's latency costs more than its bandwidth saves.
constexpr int kMaxDirectAccumulators = 16;

constexpr size_t kMaxSeeds = 160;
constexpr int kMaxSeedsOfATile = 4;

// Enough for 4 stages in one block, or 2 in each of two.
constexpr int kMaxStageBytes = 60 * 1024;

struct TileShape {
  int rows;
  int columns;
  int depth;
};

// 64 to 512 bytes of A, or for widened weights twice that.
std::vector<int> TileDepths(const Problem& problem) {
  const int least = problem.has_quantised_weights() ? 64 : 64 / SizeBytes(problem.a.type);
  return {least, 2 * least, 4 * least, 8 * least};
}

int InferConsumers(const Problem& problem, const Sm90Block& block) {
  if (block.schedule == Schedule::kPingPong) return 2;
  if (block.schedule == Schedule::kSliced) {
    const bool has_registers = block.tile_columns <= 32 && block.blocks_per_sm == 1;
    return has_registers && block.tile_depth >= 4 * kScaleBlock ? 4 : 2;
  }
  const int most = block.swap_ab ? std::max(block.tile_rows / RowSpan(problem, block), 1) : 3;
  const bool is_thin = block.Widens() && block.tile_columns <= 32 && block.blocks_per_sm == 1;
  return std::min(block.Slabs() == 4 && !(is_thin && most >= 4) ? 2 : block.Slabs(), most);
}

int InferSwizzleBytes(const Sm90Block& block) {
  if (block.left_mn_major && block.right_mn_major) return kWidestSwizzleBytes;
  return std::min(kWidestSwizzleBytes, block.tile_depth * block.right_bits / 8);
}

int InferPromoteDepth(const Problem& problem, const Sm90Block& block) {
  const int most = MaxUnpromotedDepth(problem);
  if (most == 0 || ShouldScaleWeights(problem, block.tile_columns)) return 0;
  return std::gcd(std::gcd(most, kScaleBlock), block.tile_depth);
}

layout::HeadStart InferHeadStart(const Problem& problem) {
  if (!problem.may_overlap) return layout::HeadStart::kNone;
  return problem.constant_b && KnowsItsWeightsEarly(problem) && !NeedsRepacking(problem, problem.b)
             ? layout::HeadStart::kB
             : layout::HeadStart::kSetup;
}

// A group's rows start anywhere, which TMA cannot. One thread copies B's scales word by word.
bool LoaderCanBringScales(const Problem& problem, const Sm90Block& block) {
  constexpr int kMaxWordsOfB = 6;
  return block.ScalesOfA().grid.Exists() && !problem.is_grouped() &&
         block.ScalesOfB().Rows() * block.ScalesOfB().RowWords() <= kMaxWordsOfB;
}

void InferBuffers(const Problem& problem, const Target& target, Settings& settings) {
  Sm90Block& block = settings.block;
  block.strips.warps = block.ConsumerWarps() / block.Slices();
  block.strips.strips = block.SlabsPerConsumer();
  // Without promoted sums, tiles with fewer accumulators are as fast.
  block.strips.is_crowded = block.promote > 0 && block.AccumulatorRegisters() >= 192;
  const bool staging_pays =
      (block.AccumulatorRegisters() > kMaxDirectAccumulators || HasMatrixInputs(problem)) &&
      block.tile_rows >= layout::kStripRows;
  LayOutStrips(problem, settings, staging_pays, block);
  // Stages that a block never fills would keep the next kernel's blocks off its SM.
  const bool has_one_tile = problem.may_overlap && block.split_k > 1;
  const int64_t stages =
      std::min<int64_t>(has_one_tile ? StepsOfK(problem, block) : INT32_MAX, kMaxInferredStages);
  FillSharedMemory(settings, static_cast<int>(stages),
                   SharedBytesLimit(target, block.blocks_per_sm), block);
}

Settings WithTile(Settings settings, const TileShape& tile, bool swapped) {
  settings.block.tile_rows = tile.rows;
  settings.block.tile_columns = tile.columns;
  settings.block.tile_depth = tile.depth;
  settings.block.swap_ab = swapped;
  return settings;
}

// By rules of thumb, around the tile and the side that the settings have.
Settings InferAround(const Problem& problem, const Target& target, Settings settings) {
  Sm90Block& block = settings.block;
  DescribeOperands(problem, block);
  block.splits_tail = settings.split_tail > 1;
  block.scales =
      ScaleStageOf(problem, block.swap_ab, block.tile_rows, block.tile_columns, block.tile_depth);
  block.scales.by_tma = LoaderCanBringScales(problem, block);

  settings.Infer(block.head_start, InferHeadStart(problem));
  settings.Infer(block.promote, InferPromoteDepth(problem, block));
  block.scales.scales_weights = block.promote == 0 && MayScaleWeights(problem);
  settings.Infer(block.smem_swizzle, InferSwizzleBytes(block));
  settings.Infer(block.consumers, InferConsumers(problem, block));
  if (block.RunDepth() > 0) block.mma_depth = 1;
  InferBuffers(problem, target, settings);
  // A short ring needs each stage back at once, and another consumer keeps the tensor cores busy.
  const bool drains = block.RunDepth() > 0 || (block.stages <= 3 && block.ConsumersPerTile() > 1);
  settings.Infer(block.mma_depth, drains ? 1 : 2);
  settings.Infer(settings.persistence, block.split_k > 1      ? Persistence::kNone
                                       : problem.is_grouped() ? Persistence::kFull
                                                              : Persistence::kEven);
  // A narrow problem streams one operand from DRAM. HBM3 likes long fills, and HBM3e does not.
  const bool narrow =
      std::min(problem.m() / std::max<int64_t>(problem.groups, 1), problem.n()) <= 256;
  settings.Infer(settings.l2_promotion, narrow && !HasHbm3e(target) ? 256 : 128);
  InferTileOrder(problem, settings, settings.order);
  return settings;
}

struct Seed {
  double time_us;
  Settings settings;
};

// False if a narrower tile would cover `extent` in as few steps.
bool IsSnug(int64_t extent, int size, int next_smaller) {
  return next_smaller == 0 || DivideUp(extent, size) < DivideUp(extent, next_smaller);
}

// The multiples of `step` that suit B's parts, and cover `columns` sooner than a narrower one.
std::vector<int> SnugWidths(const Problem& problem, bool swapped, int64_t columns, int step) {
  const int pieces = problem.epilogue->pairing == epilogue::Pairing::kHalves ? 2 : 1;
  const int64_t grain = swapped ? 0 : PartGrain(problem);
  std::vector<int> widths;
  for (int width = step; width <= kMaxTileColumns; width += step) {
    if (grain * pieces % width == 0 && IsSnug(columns, width, widths.empty() ? 0 : widths.back()))
      widths.push_back(width);
  }
  return widths;
}

std::vector<TileShape> Tiles(const Problem& problem, bool swapped, int64_t rows, int64_t columns) {
  const std::vector<int> depths = TileDepths(problem);
  const int left_bits = ValueBits(swapped ? problem.b.type : problem.a.type);
  const int right_bits = ValueBits(problem.a.type);
  const int step =
      swapped ? layout::kGroupColumns
              : ColumnsPerOutput(problem) * std::max(ColumnSpan(problem), layout::kGroupColumns);
  const std::vector<int> widths = SnugWidths(problem, swapped, columns, step);
  std::vector<TileShape> tiles;
  for (size_t i = 0; i < kTileRows.size(); ++i) {
    const int height = kTileRows[i];
    const bool whole_slabs = height >= layout::kWgmmaRows;
    if (!whole_slabs && height < rows) continue;
    if (height != layout::kWgmmaRows && !IsSnug(rows, height, i == 0 ? 0 : kTileRows[i - 1]))
      continue;
    for (const int width : widths) {
      for (const int depth : depths) {
        const bool useful = depth == depths[0] ? problem.k() <= depth
                                               : depth == depths[1] || problem.k() > depth / 2;
        if (useful && (height * left_bits + width * right_bits) / 8 * depth <= kMaxStageBytes)
          tiles.push_back({height, width, depth});
      }
    }
  }
  return tiles;
}

// The ways to spread tiles over the device that can pay, given how many there are for each SM.
std::vector<Settings> Arrangements(const Problem& problem, Settings given, double tiles_per_sm) {
  std::vector<Settings> arrangements;
  for (const auto& [rows, columns] : {std::pair{1, 1}, {2, 1}, {1, 2}}) {
    given.block.cluster_rows = rows;
    given.block.cluster_columns = columns;
    given.block.split_k = 1;
    if (tiles_per_sm - std::floor(tiles_per_sm) <= 0.5)
      arrangements.emplace_back(given).split_tail = kMaxTailParts;
    if (tiles_per_sm > 3) arrangements.emplace_back(given).block.blocks_per_sm = 4;
    for (const int split_k : {1, 2, 3, 4, 8}) {
      if (split_k > 1 && tiles_per_sm * split_k > (problem.has_quantised_weights() ? 4 : 2)) break;
      given.block.split_k = split_k;
      arrangements.push_back(given);
      // An overlapping kernel needs room beside the previous one.
      const bool shares_sms = tiles_per_sm * split_k > 1 || problem.may_overlap;
      if (shares_sms) arrangements.emplace_back(given).block.blocks_per_sm = 2;
      // Widening takes several warpgroups on each SM.
      for (const int blocks : {3, 4}) {
        if (problem.has_quantised_weights() && tiles_per_sm * split_k > blocks - 1)
          arrangements.emplace_back(given).block.blocks_per_sm = blocks;
      }
      if (tiles_per_sm > 1) arrangements.emplace_back(given).block.schedule = Schedule::kPingPong;
      if (tiles_per_sm * split_k > 4) continue;
      for (int blocks = 1; blocks <= (shares_sms ? 2 : 1); ++blocks) {
        Sm90Block& sliced = arrangements.emplace_back(given).block;
        sliced.schedule = Schedule::kSliced;
        sliced.blocks_per_sm = blocks;
      }
    }
  }
  return arrangements;
}

void AddSeeds(const Problem& problem, const Target& target, bool swapped,
              std::vector<Seed>& seeds) {
  const int64_t m = problem.is_grouped() ? StatedEnds(problem).front() : problem.m();
  const int64_t rows = std::max<int64_t>(1, swapped ? problem.n() : m);
  const int64_t columns = std::max<int64_t>(1, swapped ? m : problem.n());
  for (const TileShape& tile : Tiles(problem, swapped, rows, columns)) {
    const Settings base = WithTile({}, tile, swapped);
    const int64_t tiles = TilesOfRows(problem, swapped ? tile.columns : tile.rows) *
                          DivideUp(problem.n(), swapped ? tile.rows : tile.columns);
    for (const Settings& given :
         Arrangements(problem, base, static_cast<double>(tiles) / target.cores)) {
      const Settings settings = InferAround(problem, target, given);
      if (!CheckRules(problem, target, settings).ok()) continue;
      if (settings.block.splits_tail && TailOf(problem, target, settings).tiles == 0) continue;
      seeds.push_back({EstimateUs(problem, target, settings), settings});
    }
  }
}

}  // namespace

KnobTable Knobs(const Problem& problem, const Target& /*target*/, Settings& settings) {
  Sm90Block& block = settings.block;
  KnobValues head_starts = Texts({"none", "setup", "b"});
  if (!problem.constant_b) head_starts.texts.pop_back();
  KnobValues schedules = Texts({"cooperative", "staggered", "ping_pong", "sliced"});
  if (!IsFp8(problem.a.type) && !problem.has_quantised_weights()) schedules.texts.pop_back();
  KnobTable main_loop = {
      {"tile", HONE_MEMBERS(block.tile_rows, block.tile_columns, block.tile_depth),
       Tuples(std::vector(kTileRows.begin(), kTileRows.end()),
              Steps(layout::kGroupColumns, kMaxTileColumns, layout::kGroupColumns),
              TileDepths(problem)),
       "a block's rows, columns and K: MxNxK, or NxMxK with swap_ab=1", kFree, 0.035},
      {"swap_ab", HONE_MEMBERS(block.swap_ab), Texts({"0", "1"}),
       "put B on wgmma's 64-row side and A on its narrow side", kFree, 0.035},
      {"stages", HONE_MEMBERS(block.stages), OneOf(Steps(2, 16)), "tiles of A and B in flight",
       kFollows, 0.012},
      {"consumers", HONE_MEMBERS(block.consumers), OneOf({1, 2, 3, 4}), "warpgroups that multiply",
       kFollows, 0.012},
      {"schedule", HONE_MEMBERS(block.schedule), schedules,
       "how the consumers share the tensor cores", kFree, 0.015},
      {"mma_depth", HONE_MEMBERS(block.mma_depth), OneOf({1, 2}),
       "stages that a consumer multiplies at once", kFree, 0.005},
      {"cluster", HONE_MEMBERS(block.cluster_rows, block.cluster_columns),
       Texts({"1x1", "1x2", "2x1", "2x2", "1x4", "4x1"}),
       "rows and columns of tiles that share operands by multicast", kFree, 0.03},
      {"split_k", HONE_MEMBERS(block.split_k), OneOf({1, 2, 3, 4, 6, 8}),
       "blocks of a cluster that each sum a part of K", kFree, 0.035},
      {"split_tail", HONE_MEMBERS(settings.split_tail), OneOf({1, 2, 4, 8, 32, kMaxTailParts}),
       "the most parts of K for each tile of a last wave that would leave SMs idle", kFree, 0.01},
      {"blocks_per_sm", HONE_MEMBERS(block.blocks_per_sm), OneOf({1, 2, 3, 4}),
       "blocks that fit on one SM", kFree, 0.03},
      {"persistence", HONE_MEMBERS(settings.persistence), Texts({"none", "full", "even"}),
       "a block for each tile, a full device, or equal shares of the tiles", kFollows, 0.002},
      {"smem_swizzle", HONE_MEMBERS(block.smem_swizzle), Texts({"none", "32", "64", "128"}),
       "bytes in the shared-memory swizzle of A and B", kFollows, 0.004},
      {"l2_promotion", HONE_MEMBERS(settings.l2_promotion), Texts({"none", "128", "256"}),
       "bytes that L2 fills are widened to", kFree, 0.003},
  };
  KnobTable of_some_problems = {
      {"promote", HONE_MEMBERS(block.promote), Texts({"32", "64", "128", "256", "none"}),
       "the K that tensor cores sum before it is scaled and added to f32 sums", kFollows, 0.03,
       /*offered=*/IsFp8(problem.a.type) || MaxUnpromotedDepth(problem) > 0},
      {"head_start", HONE_MEMBERS(block.head_start), head_starts,
       "what a block does while the previous kernel ends", kFree, 0.005,
       /*offered=*/problem.may_overlap},
  };
  return Joined(std::move(main_loop), StripKnobs(problem, settings, block),
                std::move(of_some_problems), TileOrderKnobs(settings.order));
}

// The tile and the side are picked by estimate.
Settings Infer(const Problem& problem, const Target& target, Settings settings) {
  const Sm90Block& block = settings.block;
  const int depth = TileDepths(problem)[1];
  const std::vector<TileShape> tiles =
      settings.IsGiven(block.tile_rows)
          ? std::vector<TileShape>{{block.tile_rows, block.tile_columns, block.tile_depth}}
          : std::vector<TileShape>{{128, 256, depth},   {128, 192, depth},   {128, 128, depth},
                                   {192, 128, depth},   {64, 128, depth},    {64, 64, 2 * depth},
                                   {64, 32, 2 * depth}, {64, 16, 2 * depth}, {64, 8, 2 * depth},
                                   {64, 256, depth}};
  const std::vector<bool> swaps = settings.IsGiven(block.swap_ab)   ? std::vector{block.swap_ab}
                                  : problem.has_quantised_weights() ? std::vector{true}
                                                                    : std::vector{false, true};

  std::vector<Settings> all;
  for (const TileShape& tile : tiles) {
    for (const bool swapped : swaps)
      all.push_back(InferAround(problem, target, WithTile(settings, tile, swapped)));
  }
  return Sm90Family().Best(problem, target, all);
}

// Those with the best estimates, with few enough of each tile that they differ.
std::vector<Config> Seeds(const Problem& problem, const Target& target) {
  std::vector<Seed> seeds;
  for (const bool swapped : {false, true}) AddSeeds(problem, target, swapped, seeds);
  std::ranges::stable_sort(seeds, {}, &Seed::time_us);

  std::vector<Config> kept;
  std::map<std::tuple<bool, int, int, Schedule, int>, int> uses;
  for (const Seed& seed : seeds) {
    const layout::Sm90Block& block = seed.settings.block;
    // An epilogue that joins columns rules out narrow tiles, so only splitting K can fill the SMs.
    const int split_k = JoinsColumns(problem) ? block.split_k : 1;
    const int use =
        ++uses[{block.swap_ab, block.tile_rows, block.tile_columns, block.schedule, split_k}];
    if (use <= kMaxSeedsOfATile && kept.size() < kMaxSeeds)
      kept.push_back(Sm90Family().ConfigOf(problem, target, seed.settings));
  }
  return kept;
}

}  // namespace hone::sm90
