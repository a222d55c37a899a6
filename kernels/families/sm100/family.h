// Blackwell's kernel: TMA, tcgen05 and tensor memory.
#pragma once

#include <array>

#include "kernels/families/common/typed_family.h"
#include "kernels/families/sm100/block.h"
#include "kernels/families/tma/knobs.h"

namespace hone::sm100 {

inline constexpr const char* kKernelName = "hone_sm100";
inline constexpr const char* kRetileKernelName = "hone_retile_scales";
inline constexpr const char* kClearKernelName = "hone_clear_scale_padding";

// In the order of layout::AccessShape.
inline constexpr std::array kShapeNames = {"32x32b", "16x64b", "16x128b", "16x256b", "16x32bx2"};

struct Settings : TmaSettings {
  layout::Sm100Block block;
};

// The part of D that a block or a pair computes at once, and how many there are.
inline int TileM(const layout::Sm100Block& block) {
  return block.swapped ? block.tile_columns : block.tile_rows * block.cluster_rows;
}
inline int TileN(const layout::Sm100Block& block) {
  return block.swapped ? block.tile_rows * block.cluster_rows : block.OutputColumns();
}
inline int64_t Tiles(const Problem& problem, const layout::Sm100Block& block) {
  return TilesOfRows(problem, TileM(block)) * DivideUp(problem.d.columns, TileN(block));
}

// How many of those run at once. Correctness never depends on it.
inline int ResidentTiles(const Target& target, const layout::Sm100Block& block) {
  return Max(target.cores / block.cluster_rows, 1);
}

// Whether a step of its own first puts A's scales in bands of the groups' tiles.
inline bool Retiles(const layout::Sm100Block& block) {
  return block.max_groups > 0 && block.ScaleTiles() > 0;
}

// The parts of its FamilyDefinition.
KnobTable Knobs(const Problem& problem, const Target& target, Settings& settings);
Settings Infer(const Problem& problem, const Target& target, Settings settings);
std::vector<Config> Seeds(const Problem& problem, const Target& target);
absl::Status CheckProblem(const Problem& problem, const Target& target);
absl::Status CheckRules(const Problem& problem, const Target& target, const Settings& settings);
double EstimateUs(const Problem& problem, const Target& target, const Settings& settings);
v1::Plan MakePlan(const Problem& problem, const Target& target, const Settings& settings);
std::string Explain(const Problem& problem, const Target& target, const Settings& settings);

}  // namespace hone::sm100

namespace hone {

const TypedFamily<sm100::Settings>& Sm100Family();

}  // namespace hone
