// sm80's knobs, the values inferred for those that a config leaves out, and its seeds.
#include <algorithm>
#include <numeric>

#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/common/operand_plan.h"
#include "kernels/families/sm80/family.h"

namespace hone::sm80 {
namespace {

using layout::Sm80Block;

constexpr int kMinStages = 2;
constexpr int kMaxStages = 8;

// 64 to 512 bytes of A, or for widened weights twice that. f64 takes its K in runs of 128 bytes.
std::vector<int> TileDepths(const Problem& problem) {
  const int least =
      problem.has_quantised_weights() ? 64 : std::max(64 / SizeBytes(problem.a.type), 16);
  return {least, 2 * least, 4 * least, 8 * least};
}

int UsualDepth(const Problem& problem) {
  return TileDepths(problem)[problem.a.type == DType::kF64 ? 0 : 1];
}

std::array<int, 3> UsualTile(const Problem& problem) {
  const int columns = ColumnsPerOutput(problem) * ColumnSpan(problem);
  return {columns > 128 ? 32 : 64, std::clamp(columns, 64, 256), UsualDepth(problem)};
}

// The most, or zero for none.
int PromotedDepth(const Problem& problem, const std::array<int, 3>& tile) {
  return ShouldScaleWeights(problem, tile[0]) ? 0 : MaxUnpromotedDepth(problem);
}

// Halves a warp's longer side until its sums fit and there are four, then shares out K.
std::array<int, 3> UsualWarps(const Problem& problem, const std::array<int, 3>& tile) {
  const bool doubled = problem.a.type == DType::kF64 || PromotedDepth(problem, tile) > 0;
  const int max_sums = 64 * (doubled ? 32 : 64);
  std::array<int, 3> warps = {1, 1, 1};
  const auto side = [&](int i) { return tile[i] / warps[i]; };
  while (side(0) * side(1) > max_sums || (warps[0] * warps[1] < 4 && side(0) * side(1) > 32 * 32)) {
    // Each weight should be widened by one warp only.
    const bool along_n =
        problem.has_quantised_weights() ? side(1) > kMinWarpSide : side(1) >= side(0);
    warps[along_n ? 1 : 0] *= 2;
  }
  while (problem.numerics != Numerics::kBatchInvariant && warps[0] * warps[1] * warps[2] < 4 &&
         side(2) > TileDepths(problem)[0]) {
    warps[2] *= 2;
  }
  return warps;
}

layout::PassTile PassOf(const Problem& problem, const Settings& settings, int threads) {
  const bool swapped = FollowingDSwaps(problem);
  const int columns = swapped ? settings.tile[0] : settings.tile[1] / ColumnsPerOutput(problem);
  return {.rows = settings.tile[swapped ? 1 : 0],
          .columns = columns,
          .width = std::max(columns / layout::kWarpThreads, 4),
          .threads = threads,
          .swapped = swapped,
          .aligned = AlignedTensors(problem, swapped)};
}

// As many as leave room for two blocks on an SM, if three do and their registers allow it.
int UsualStages(const Target& target, const Sm80Block& block) {
  const int of_two =
      (target.shared_bytes_per_block - kReservedBytesPerBlock) / 2 / block.StageBytes();
  const bool two_fit = of_two >= 3 && 2 * Registers(block) * block.Threads() <= kRegistersPerSm;
  return std::clamp(two_fit ? of_two : target.shared_bytes_per_block / block.StageBytes(),
                    kMinStages, 5);
}

}  // namespace

KnobTable Knobs(const Problem& problem, const Target& /*target*/, Settings& settings) {
  const std::vector<int> sides = {16, 32, 64, 128, 256};
  const std::vector<int> counts = {1, 2, 4, 8};
  Sm80Block& block = settings.block;
  KnobTable own = {
      {"tile", HONE_MEMBERS(settings.tile[0], settings.tile[1], settings.tile[2]),
       Tuples(sides, sides, TileDepths(problem)),
       "the MxN of the product that a block takes, and the K of one stage"},
      {"warps", HONE_MEMBERS(settings.warps[0], settings.warps[1], settings.warps[2]),
       Tuples(counts, counts, counts), "the warps that share a tile along M, N and K", kFollows},
      {"stages", HONE_MEMBERS(block.stages), OneOf(Steps(kMinStages, kMaxStages)),
       "tiles of A and B in shared memory", kFollows, 0.03},
  };
  return Joined(std::move(own), TileOrderKnobs(settings.order));
}

Settings Infer(const Problem& problem, const Target& target, Settings settings) {
  const std::array<int, 3>& tile = settings.tile;
  const std::array<int, 3>& warps = settings.warps;
  settings.Infer(settings.tile, UsualTile(problem));
  settings.Infer(settings.warps, UsualWarps(problem, tile));
  InferTileOrder(problem, settings, settings.order);
  const bool swapped = problem.has_quantised_weights();
  const int left = swapped ? 1 : 0;
  const int right = 1 - left;
  const std::array mn_major = {problem.a.column_major, !problem.b.column_major};
  const std::array bits = {ValueBits(problem.a.type), ValueBits(problem.b.type)};
  const int max_depth = PromotedDepth(problem, tile);
  Sm80Block& block = settings.block = {
      .tile_rows = tile[left],
      .tile_columns = tile[right],
      .tile_depth = tile[2],
      .left_mn_major = mn_major[left],
      .right_mn_major = mn_major[right],
      .left_bits = bits[left],
      .right_bits = bits[right],
      // One kernel serves a range of M.
      .a_in_chunks = !mn_major[0] && problem.k() % ValuesInChunk(problem.a.type) == 0,
      .b_in_chunks = (mn_major[1] ? problem.n() : problem.k()) % ValuesInChunk(problem.b.type) == 0,
      .interleaved = problem.interleaved,
      .stages = settings.block.stages,
      .warps_down = warps[left],
      .warps_across = warps[right],
      .warps_deep = warps[2],
      .promote_depth =
          max_depth == 0 ? 0 : std::gcd(std::gcd(max_depth, kScaleBlock), tile[2] / warps[2]),
      .scales = ScaleStageOf(problem, swapped, tile[left], tile[right], tile[2]),
      .real_bytes = SizeBytes(problem.epilogue->real())};
  block.scales.scales_weights = ShouldScaleWeights(problem, tile[0]);
  block.pass = PassOf(problem, settings, block.Threads());
  settings.Infer(block.stages, UsualStages(target, block));
  return settings;
}

std::vector<Config> Seeds(const Problem& problem, const Target& /*target*/) {
  const auto sides_for = [](int64_t size) {
    std::vector<int> sides = {16, 32, 64, 128, 256};
    std::erase_if(sides, [size](int side) { return side > 16 && side / 2 >= size; });
    return sides;
  };
  std::vector<Config> seeds = {{"sm80"}};
  for (const std::string& tile :
       TupleValues({sides_for(problem.m()), sides_for(problem.n()), TileDepths(problem)})) {
    seeds.push_back({"sm80", {{"tile", tile}}});
  }
  return seeds;
}

}  // namespace hone::sm80
