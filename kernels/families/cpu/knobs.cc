// cpu's knobs, the values inferred for those that a config leaves out, and its seeds.
#include "kernels/families/cpu/family.h"

namespace hone::cpu {
namespace {

std::vector<int> TileSides() { return {16, 32, 64, 128, 256, 512, 1024, 2048}; }

}  // namespace

KnobTable Knobs(const Problem& /*problem*/, const Target& target, Settings& settings) {
  std::vector<int> widths = {128, 256, 512};
  std::erase_if(widths, [&](int bits) { return bits > target.capabilities().vector_bits; });
  return {
      {"tile", HONE_MEMBERS(settings.tile[0], settings.tile[1], settings.tile[2]),
       Tuples(TileSides(), TileSides(), std::vector{64, 128, 256, 384, 512, 768, kMaxDepth}),
       "the MxN of D that a thread takes at a time, and the K that it packs at a time"},
      {"register_tile", HONE_MEMBERS(settings.height, settings.vectors),
       Tuples(std::vector{1, 2, 3, 4, 5, 6, 8, 12, 14}, Steps(1, 4)),
       "the sums in registers: rows of D (columns, if column-major) x vectors"},
      {"vector_bits", HONE_MEMBERS(settings.vector_bits), OneOf(widths), "the width of a vector"},
  };
}

Settings Infer(const Problem& problem, const Target& target, Settings settings) {
  const Capabilities cpu = target.capabilities();
  settings.Infer(settings.tile, {256, 256, 256});
  settings.Infer(settings.height, 6);
  settings.Infer(settings.vectors, cpu.vector_registers == 32 ? 4 : 2);
  settings.Infer(settings.vector_bits, cpu.vector_bits);
  settings.sum_bytes = SizeBytes(AccumulatorType(problem.a.type));
  settings.swapped = FollowingDSwaps(problem);
  settings.block_columns = ColumnSpan(problem);
  return settings;
}

std::vector<Config> Seeds(const Problem& problem, const Target& /*target*/) {
  // Sides past the first that covers the problem would all do the same.
  const auto sides_for = [](int64_t size) {
    std::vector<int> sides = TileSides();
    std::erase_if(sides, [size](int side) { return side > 16 && side / 2 >= size; });
    return sides;
  };
  std::vector<int> depths = {256, 512};
  if (problem.k() <= depths.front()) depths.pop_back();
  std::vector<Config> seeds;
  for (const std::string& tile :
       TupleValues({sides_for(problem.m()), sides_for(problem.n()), depths})) {
    for (const char* register_tile : {"6x4", "8x3", "12x2", "6x2", "4x3", "4x2", "8x1", "1x4"}) {
      seeds.push_back({"cpu", {{"tile", tile}, {"register_tile", register_tile}}});
    }
  }
  return seeds;
}

}  // namespace hone::cpu
