// simt's knobs, the values inferred for those that a config leaves out, and its seeds.
#include <algorithm>

#include "kernels/families/common/epilogue_plan.h"
#include "kernels/families/simt/family.h"

namespace hone::simt {
namespace {

// A copy holds at most eight values, the K of the shallowest tile.
int MaxCopyBytes(DType type) { return std::min(kVectorBytes, ValueBits(type)); }

KnobValues CopyWidths(DType type) {
  std::vector<int> widths = {1, 2, 4, 8, kVectorBytes};
  std::erase_if(
      widths, [type](int bytes) { return bytes < SizeBytes(type) || bytes > MaxCopyBytes(type); });
  return OneOf(widths);
}

bool MaySumInF16(const Problem& problem) {
  return problem.numerics == Numerics::kFast && problem.a.type == DType::kF16 &&
         problem.b.type == DType::kF16;
}

std::vector<int> UsualTile(const Problem& problem) {
  const int sum_bytes = SizeBytes(AccumulatorType(problem.a.type));
  if (problem.is_plain()) return {128, sum_bytes == 8 ? 64 : 128, 8};
  return ColumnSpan(problem) > 64 ? std::vector{8, ColumnSpan(problem), 8} : std::vector{64, 64, 8};
}

// The largest that leaves the block 256 threads, or 64 if the tile is small. It grows along D's
// contiguous dimension first, for wide stores.
std::vector<int> UsualThreadTile(const Problem& problem, int elements) {
  constexpr int kSmallTileElements = 1024;
  const int sums = std::min(elements / (elements <= kSmallTileElements ? 64 : 256), 64);
  std::vector<int> thread_tile = {1, 1};
  for (int side = FollowingDSwaps(problem) ? 0 : 1; thread_tile[0] * thread_tile[1] < sums;) {
    thread_tile[side] *= 2;
    side = 1 - side;
  }
  return thread_tile;
}

}  // namespace

KnobTable Knobs(const Problem& problem, const Target& /*target*/, Settings& settings) {
  const std::vector<int> sides = {8, 16, 32, 64, 128, 256};
  const std::vector<int> thread_sides = {1, 2, 4, 8, 16};
  KnobTable own = {
      {"tile", HONE_MEMBERS(settings.a.lines, settings.b.lines, settings.a.depth),
       Tuples(sides, sides, std::vector{8, 16, 32, 64, 128}),
       "the MxN of D that a block takes, and the K of one stage"},
      {"thread_tile", HONE_MEMBERS(settings.a.thread_lines, settings.b.thread_lines),
       Tuples(thread_sides, thread_sides), "the MxN of D that a thread sums in registers",
       kFollows},
      {kCopyKnobs[0], HONE_MEMBERS(settings.copy_bytes[0]), CopyWidths(problem.a.type),
       "the bytes of A that one instruction moves", kFollows},
      {kCopyKnobs[1], HONE_MEMBERS(settings.copy_bytes[1]), CopyWidths(problem.b.type),
       "the bytes of B that one instruction moves", kFollows},
      {kCopyKnobs[2], HONE_MEMBERS(settings.copy_bytes[2]), CopyWidths(problem.d.type),
       "the bytes of D that one instruction moves", kFollows, 0.05, /*offered=*/problem.is_plain()},
      {"sums", HONE_MEMBERS(settings.sums), Texts({"f32", "f16"}),
       "the type that products are summed in", kFree, 0.3, /*offered=*/MaySumInF16(problem)},
  };
  return Joined(std::move(own), TileOrderKnobs(settings.order));
}

Settings Infer(const Problem& problem, const Target& /*target*/, Settings settings) {
  settings.swapped = FollowingDSwaps(problem);
  settings.shared_parts = problem.is_plain() ? 0 : ColumnsPerOutput(problem);
  settings.sum_type = settings.sums == Sums::kF16 ? DType::kF16 : AccumulatorType(problem.a.type);
  settings.real_bytes = SizeBytes(problem.epilogue->real());
  const std::vector<int> tile = UsualTile(problem);
  settings.Infer(settings.a.lines, tile[0]);
  settings.Infer(settings.b.lines, tile[1]);
  settings.Infer(settings.a.depth, tile[2]);
  settings.b.depth = settings.a.depth;
  const std::vector<int> thread_tile =
      UsualThreadTile(problem, settings.a.lines * settings.b.lines);
  const auto infer_copy = [&](int operand, int most) {
    settings.Infer(settings.copy_bytes[operand], std::min(most, AlignmentBytes(problem, operand)));
  };
  const auto infer_input = [&](int operand, DType type, bool k_contiguous, OperandLayout& layout) {
    settings.Infer(layout.thread_lines, thread_tile[operand]);
    infer_copy(operand, MaxCopyBytes(type));
    layout.k_contiguous = k_contiguous;
    layout.copy_elements = 8 * settings.copy_bytes[operand] / ValueBits(type);
    layout.sum_bytes = SizeBytes(settings.sum_type);
  };
  infer_input(0, problem.a.type, !problem.a.column_major, settings.a);
  infer_input(1, problem.b.type, problem.b.column_major, settings.b);
  if (problem.is_plain()) infer_copy(2, RunBytes(problem, settings));
  InferTileOrder(problem, settings, settings.order);
  return settings;
}

std::vector<Config> Seeds(const Problem& problem, const Target& /*target*/) {
  std::vector<Config> seeds;
  for (const char* tile :
       {"128x128x8", "128x128x16", "128x64x8", "128x64x16", "64x128x16", "64x64x16", "64x64x32",
        "32x128x16", "128x32x16",  "32x64x32", "64x32x32",  "32x32x16",  "32x32x64", "16x32x64",
        "32x16x64",  "16x16x8",    "16x16x64", "8x32x64",   "32x8x64",   "8x16x128", "16x8x128",
        "8x8x8",     "8x128x8",    "8x256x8",  "32x256x8"}) {
    seeds.push_back({"simt", {{"tile", tile}}});
  }
  for (const auto& [tile, thread_tile] : {std::pair{"128x64x8", "8x8"},
                                          {"64x128x8", "8x8"},
                                          {"256x128x8", "16x8"},
                                          {"128x256x8", "8x16"},
                                          {"128x128x8", "16x8"}}) {
    seeds.push_back({"simt", {{"tile", tile}, {"thread_tile", thread_tile}}});
  }
  if (MaySumInF16(problem)) {
    for (size_t i = seeds.size(); i-- > 0;) seeds.emplace_back(Config(seeds[i])).Set("sums", "f16");
  }
  return seeds;
}

}  // namespace hone::simt
